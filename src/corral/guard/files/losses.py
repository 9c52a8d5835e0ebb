"""A person's file is about to go or to change: keep its content, and ask where that is due."""

import os
import stat
from collections.abc import Sequence
from itertools import islice
from typing import Literal

from corral import judge
from corral.base import text
from corral.guard.intercept.listener import Listener
from corral.guard.intercept.paths import Found, tree
from corral.guard.process import permits
from corral.guard.process.command import Command
from corral.guard.process.tree import Caller
from corral.guard.reporter import DELETIONS, Case, Reporter, with_finding
from corral.model.effects import Effect, Finding, Target, Verdict
from corral.model.policy import Rule
from corral.rules import files
from corral.store import provenance
from corral.store.trash import CannotKeep, How

# Who has a say: the default table and the user's rules, the rules alone, or neither.
Scrutiny = Literal["table", "rules", "none"]

_EFFECTS = {
    "delete": files.deletion,
    "replace": files.overwrite,
    "truncate": files.overwrite,
    "edit": files.edit,
}
_VERBS = {"delete": permits.DELETING, "replace": {"overwrite"}, "truncate": {"overwrite"}, "edit": {"write"}}
# Other processes run on while a larger file is copied.
_QUICK_COPY = 4_000_000
_CLEARED_AT_ONCE = 50_000


class Losses:
    def __init__(self, reporter: Reporter, listener: Listener) -> None:
        self._reporter = reporter
        self._listener = listener
        # A rule that names only a command has had its say when the program started.
        rules = [rule for rule in reporter.policy.rules if not rule.match.tool]
        self._policy = reporter.policy._replace(
            rules=tuple(
                rule if _is_about_files(rule) else rule._replace(max_per_hour=None)
                for rule in rules
                if _is_about_files(rule) or (rule.decision == "allow" and not rule.restricts)
            )
        )
        self._watched = {
            how
            for how, verbs in _VERBS.items()
            for rule in rules
            if _is_about_files(rule) and (not rule.match.verb or not verbs.isdisjoint(rule.match.verb))
        }

    def admit(
        self, caller: Caller, found: Sequence[Found], how: How, scrutiny: Scrutiny, *, stays: bool = False
    ) -> None:
        """Returns once the files are kept and may be lost. `stays`: they live on under another name."""
        command = caller.process.command
        if how != "edit":
            self._reporter.stop_if_refused(command)
        # Kept first, so that the question can say whether it could be.
        unkept = self._keep(caller, found, "truncate" if stays else how)
        if scrutiny == "table" and how == "delete" and DELETIONS in command.granted:
            scrutiny = "rules"
        if scrutiny == "rules" and how not in self._watched:
            scrutiny = "none"
        if scrutiny == "none" and not unkept:
            return
        before = [_stamp(file.path) for file in found]
        self._settle(caller, [file.path for file in found], how, scrutiny, unkept)
        if not unkept and before != [_stamp(file.path) for file in found]:
            command.save()  # somebody changed them while the question was open
            self.admit(caller, found, how, "none", stays=stays)

    def keep_mode(self, caller: Caller, path: str) -> None:
        caller.process.command.has_unsaved_work = True
        if why := caller.process.command.backup.keep_mode(path):
            self._reporter.warn_unkept(caller, text.short_path(path, self._policy.workspace), why)

    def is_cleared(self, command: Command, found: Found) -> bool:
        """Whether an earlier command made the file, and the table lets it go.

        Each judgement starts git, so the files around this one are judged with it.
        """
        if found.status is None or "delete" in self._watched or DELETIONS in command.granted:
            return False
        if found.path not in command.cleared:
            self._clear_around(command, found.path)
        return command.cleared.pop(found.path, None) == found.status.st_ctime_ns

    def _clear_around(self, command: Command, path: str) -> None:
        command.recorded()
        folders = [path[:at] for at in range(1, len(path)) if path[at] == "/"]
        origins = provenance.lookup([path, *folders])
        if path not in origins or not origins[path].made_in_last_day:
            return
        if top := next((folder for folder in folders if folder in origins), None):
            around = list(islice(tree(top), _CLEARED_AT_ONCE))
        else:
            around = [f"{folders[-1]}/{name}" for name in os.listdir(folders[-1])[:_CLEARED_AT_ONCE]]
        stamps = {}
        for other, origin in provenance.lookup({path, *around}).items():
            status = _status(other)
            if status and origin.made_in_last_day and not stat.S_ISDIR(status.st_mode):
                stamps[other] = status.st_ctime_ns
        verdict = judge.effects(
            [files.deletion((), stamps)], path, self._policy._replace(rules=()), live=True
        )
        command.cleared = stamps if verdict.decision == "allow" else dict.fromkeys(stamps, -1)

    def _keep(self, caller: Caller, found: Sequence[Found], how: How) -> Effect | None:
        """Returns the question to ask if something could not be kept."""
        command = caller.process.command
        command.has_unsaved_work = True
        question = None
        for path, status, _ in found:
            try:
                if status and status.st_size > _QUICK_COPY:
                    backup = command.backup
                    with self._listener.aside():
                        backup.keep(path, how)
                else:
                    command.backup.keep(path, how)
            except CannotKeep as error:
                name = text.short_path(path, self._policy.workspace)
                reason = f"the loss of {name} cannot be undone: {error.why}"
                if how != "edit":
                    hint = "Free some space with `corral trash`, or raise the policy's trash limits."
                    argv, targets = caller.process.argv, (Target(path, path),)
                    verb = "delete" if how == "delete" else "overwrite"
                    question = Effect(
                        "guard.cannot-keep", verb, "destructive", argv, reason, hint, targets, "ask"
                    )
                else:
                    self._reporter.warn_unkept(caller, name, error.why)
        return question

    def _settle(
        self, caller: Caller, paths: list[str], how: How, scrutiny: Scrutiny, unkept: Effect | None
    ) -> None:
        process, policy = caller.process, self._policy
        shown = text.command_line(process.argv)
        effect = _EFFECTS[how](process.argv, paths)
        if scrutiny == "rules":
            effect = effect._replace(decision="allow")

        def judged() -> Verdict:
            verdict = judge.effects([] if scrutiny == "none" else [effect], shown, policy, live=True)
            verdict = verdict._replace(findings=tuple(_with_names(f, how) for f in verdict.findings))
            return with_finding(verdict, unkept, shown, policy) if unkept else verdict

        def covered(finding: Finding) -> bool:
            if unkept and finding.rule == unkept.rule:
                return False
            built_in = finding.rule == finding.effect.rule
            if built_in and scrutiny == "rules":
                return True
            return any(
                (built_in or permit.rule == finding.rule)
                and permit.effect.verb in _VERBS[how]
                and all(map(permit.names, paths))
                for permit in process.offered + process.permits
            )

        verdict = self._reporter.settle(caller, Case(shown, judged, covered))
        for tally in verdict.tallies:
            if tally.limit is not None:  # max_per_hour counts commands, not their files
                process.command.prepaid[tally.key] = tally.amount


def _with_names(finding: Finding, how: How) -> Finding:
    """No file's name is in the command's text, so the reason must give it."""
    if finding.decision == "allow" or not finding.targets:
        return finding
    more = f" and {len(finding.targets) - 1:,} more" if len(finding.targets) > 1 else ""
    act = {"delete": "delete", "edit": "change"}.get(how, "replace")
    return finding._replace(reason=f"is about to {act} {finding.targets[0]}{more}: {finding.reason}")


def _is_about_files(rule: Rule) -> bool:
    match = rule.match
    return bool(match.verb or match.path or match.rule or match.risk or match.target_count)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _stamp(path: str) -> tuple[int, int, int] | None:
    status = _status(path)
    return status and (status.st_ino, status.st_size, status.st_mtime_ns)
