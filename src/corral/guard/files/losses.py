"""A person's file is about to go or to change: keep its content, and report the effect."""

import os
import stat
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from functools import cache
from itertools import islice

from corral import judge
from corral.base import text
from corral.guard.intercept.listener import Listener
from corral.guard.intercept.paths import Found, tree
from corral.guard.process.approved import Approval, approval
from corral.guard.process.command import Command
from corral.guard.process.tree import Caller
from corral.guard.reporter import Attempt, Reporter
from corral.model.effects import UNKEPT, Circumstance, Effect, Finding, Loss, Verdict
from corral.policy import decide
from corral.rules import files
from corral.store import provenance
from corral.timeline.changeset import How
from corral.timeline.recording.source import Source
from corral.timeline.trash.writer import CannotKeep

_EFFECTS = {
    "delete": files.deletion,
    "replace": files.overwrite,
    "truncate": files.overwrite,
    "edit": files.edit,
}
# Other processes run on while a larger file is copied.
_QUICK_COPY = 4_000_000
_CLEARED_AT_ONCE = 50_000


class Losses:
    def __init__(self, reporter: Reporter, listener: Listener) -> None:
        self._reporter = reporter
        self._listener = listener
        self._policy = reporter.policy
        # Whether the policy could stop a kind of change, wherever it is made.
        self.may_be_refused = cache(lambda how, why: decide.may_stop(_effect(how, (), (), why), self._policy))

    def admit(
        self,
        caller: Caller,
        found: Sequence[Found],
        how: How,
        circumstance: Circumstance | None,
        source: Source | None,
    ) -> None:
        """Returns once the files are kept and may be lost. Without a `source` they are only renamed."""
        command, paths = caller.process.command, [file.path for file in found]
        if how != "edit":
            self._reporter.stop_if_refused(command)
        # Kept first, so that the question can say whether it could be.
        unkept = self.keep(caller, found, how, source) if source else []
        if self.may_be_refused(how, circumstance):
            circumstance = self.approval(caller, paths, how, circumstance) or circumstance
        if not (unkept or self.may_be_refused(how, circumstance)):
            return
        for path in paths:
            command.step.settle_path(path)
        if how == "delete" and any(command.origin(path) != path for path in paths):
            command.recorded()  # a rule may be about the earlier name
        self._report(caller, [_effect(how, caller.process.argv, paths, circumstance), *unkept], how)
        # Somebody may have changed them while the question was open.
        if source and (still_unkept := self.keep(caller, found, how, source)) and not unkept:
            self._report(caller, still_unkept, how)

    def drop_own(self, caller: Caller, found: Found, how: How, source: Source) -> None:
        """A file that the command made needs no question. In new build output it may be anybody's."""
        with suppress(CannotKeep):
            caller.process.command.step.keep(found.path, how, source)

    def keep_or_ask(self, caller: Caller, found: Found, how: How, source: Source) -> None:
        """For a change that needs no question as long as it can be undone."""
        if unkept := self.keep(caller, [found], how, source):
            self._report(caller, unkept, "edit")

    def ask_unless_kept(self, caller: Caller, path: str, keep: Callable[[], None]) -> None:
        try:
            keep()
        except CannotKeep as error:
            self._report(caller, [self._unkept(caller, path, "edit", error.why)], "edit")

    def approval(
        self, caller: Caller, paths: Sequence[str], how: How, circumstance: Circumstance | None = None
    ) -> Approval | None:
        """Asked before the judge, which would start git for each file."""
        effect = _effect(how, caller.process.argv, paths, circumstance)
        return approval(caller.process, effect, effect.rule)

    def is_cleared(self, command: Command, found: Found) -> bool:
        """Whether an earlier command made the file, and the table lets it go.

        Each judgement starts git, so the files around this one are judged with it.
        """
        if found.status is None or self.may_be_refused("delete", "approved"):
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
        verdict = judge.effects([_effect("delete", (), stamps, None)], path, self._policy, live=True)
        command.cleared = stamps if verdict.decision == "allow" else dict.fromkeys(stamps, -1)

    def keep(self, caller: Caller, found: Sequence[Found], how: How, source: Source) -> list[Effect]:
        """Returns the effect to ask about, if something could not be kept."""
        step, unkept = caller.process.command.step, []
        for path, status, _ in found:
            try:
                with self._listener.aside() if status and status.st_size > _QUICK_COPY else nullcontext():
                    step.keep(path, how, source)
            except CannotKeep as error:
                step.note_unkept(path, source)
                if source.output:
                    self._reporter.warn_unkept(caller, self._name(source.output), error.why)
                else:
                    unkept = [self._unkept(caller, path, how, error.why)]
        return unkept

    def _name(self, path: str) -> str:
        return text.short_path(path, self._policy.workspace)

    def _unkept(self, caller: Caller, path: str, how: How, why: str) -> Effect:
        name, is_change = self._name(path), how in ("edit", "attributes")
        return _effect("truncate" if is_change else how, caller.process.argv, [path], None)._replace(
            rule=UNKEPT,
            reason=f"{'a change to' if is_change else 'the loss of'} {name} cannot be undone",
            hint="Free some space with `corral trash`, or raise the policy's trash limits.",
            decision="ask",
            losses=(Loss(name, why),),
        )

    def _report(self, caller: Caller, effects: list[Effect], how: How) -> None:
        shown = text.command_line(caller.process.argv)

        def judged() -> Verdict:
            verdict = judge.effects(effects, shown, self._policy, live=True)
            return verdict._replace(findings=tuple(_with_names(finding, how) for finding in verdict.findings))

        for tally in self._reporter.settle(caller, Attempt(shown, judged)).tallies:
            if tally.limit is not None:  # max_per_hour counts commands, not their files
                caller.process.command.prepaid[tally.key] = tally.amount


def _effect(how: How, argv: Iterable[str], paths: Iterable[str], circumstance: Circumstance | None) -> Effect:
    return _EFFECTS[how](argv, paths)._replace(syscall=True, circumstance=circumstance)


def _with_names(finding: Finding, how: How) -> Finding:
    """No file's name is in the command's text, so the reason must give it."""
    if finding.decision == "allow" or finding.rule == UNKEPT or not finding.targets:
        return finding
    more = f" and {len(finding.targets) - 1:,} more" if len(finding.targets) > 1 else ""
    act = {"delete": "delete", "edit": "change"}.get(how, "replace")
    return finding._replace(reason=f"is about to {act} {finding.targets[0]}{more}: {finding.reason}")


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None
