"""Judges each program as it starts, from its real arguments."""

import errno
import os
import stat
from collections.abc import Mapping

from corral import judge, rules
from corral.base import text
from corral.evidence import World
from corral.guard.git import gitline
from corral.guard.intercept.arguments import Start
from corral.guard.intercept.listener import Listener
from corral.guard.intercept.paths import DELETED
from corral.guard.process import permits
from corral.guard.process.command import Command
from corral.guard.process.executables import SHELLS, Identity, as_shown, shell_script
from corral.guard.process.grouping import Commands
from corral.guard.process.permits import DELETING, Permit
from corral.guard.process.tree import Caller, Process
from corral.guard.reporter import Case, Reporter
from corral.model.effects import Effect, Finding, Target, Verdict, known

_REFUSED, _GIT_FAILED = 126, 1
# These run other git commands as steps of their own work, which was judged as a whole.
_GIT_WITH_STEPS = frozenset(
    """am bisect checkout clone commit fetch gc maintenance merge pull push rebase receive-pack
    remote repack revert cherry-pick stash submodule--helper switch worktree""".split()
)
_HOOK_RUNNERS = ("pre-commit", "-mpre_commit", "pre_commit", "prek", "lint-staged", "lint-staged.js")
_REMEMBERED = 2_000


class Programs:
    def __init__(self, reporter: Reporter, listener: Listener, commands: Commands, root: Process) -> None:
        self._reporter = reporter
        self._listener = listener
        self._commands = commands
        self._root = root
        self._policy = reporter.policy
        self._scope = reporter.policy.scope
        self._identity = Identity(self._scope)
        # Command lines that no rule of the catalogue or the policy is about.
        self._unremarkable: set[tuple[str, ...]] = set()

    def start(self, caller: Caller, start: Start) -> None:
        status, process = start.file.status, caller.process
        if status is None or not stat.S_ISREG(status.st_mode) or not status.st_mode & 0o111:
            return
        argv = self._identity.argv(caller.thread, start.called, start.file, start.argv)
        name = argv[0].rpartition("/")[2]
        if process is self._root and not process.has_executed:
            self._commands.note_first_program(process, name)
            is_first, is_judged = True, argv == start.argv
        else:
            is_first, is_judged = self._commands.note_program(process, argv), False
        is_git = name.startswith("git") and gitline.is_git(start.file.path, self._scope)
        is_judged = is_judged or (is_git and self._is_step_of_git(caller))

        own = tuple(permit for permit in process.offered if permit.is_for(argv))
        if is_judged:
            process.permits += own
        else:
            try:
                self._judge(caller, start, argv, own, is_first)
            except PermissionError:
                if is_first:
                    self._exit(caller, _REFUSED)
                raise
        if is_git:
            self._before_git(caller, argv, start.env)
        process.argv, process.has_executed = argv, True
        process.under_git = process.under_git or is_git

    def _judge(
        self, caller: Caller, start: Start, argv: tuple[str, ...], own: tuple[Permit, ...], is_first: bool
    ) -> None:
        process = caller.process
        name, script = argv[0].rpartition("/")[2], shell_script(argv)
        # A script in a file may be huge, and all that it does is seen when it happens.
        is_read = bool(process.offered) or (
            script is not None if name in SHELLS else self._identity.is_known(name)
        )
        if not is_read and (not self._policy.rules or argv in self._unremarkable):
            return
        shown = as_shown(argv)
        latest = Verdict("allow", "")

        def judged() -> Verdict:
            nonlocal latest
            effects = [Effect("run", "run", "reversible", argv, decision="allow")]
            if is_read:
                effects = self._effects(caller, argv, start.env)
            if self._policy.rules or any(effect.rule != "run" for effect in effects):
                latest = judge.effects(effects, shown, self._policy, live=True)
            else:
                latest = Verdict("allow", "", effects=tuple(effects))
            return latest

        def covered(finding: Finding) -> bool:
            if not is_first and (_saves_by_rename(finding, latest) or _sets_edits_aside(finding, process)):
                return True
            inherited = (
                permit for permit in process.permits if permit.effect.argv[1:] == finding.effect.argv[1:]
            )
            return any(permit.covers(finding) for permit in process.offered) or any(
                permit.rule == finding.rule for permit in inherited
            )

        def has_parts() -> bool:
            return name in SHELLS or sum(effect.rule == "run" for effect in latest.effects) > 1

        verdict = self._reporter.settle(caller, Case(shown, judged, covered, has_parts, not is_first))
        approved = permits.of_findings(finding for finding in verdict.findings if finding.decision == "ask")
        mine = [permit for permit in approved if permit.is_for(argv)] + _harmless_deletions(verdict, argv)
        process.permits = (*process.permits, *own, *mine)
        # What reads its program from stdin shows the guard none of it, though the gate saw it all.
        passes_on = has_parts() or argv[1:] in ((), ("-",))
        process.offered = (*process.offered, *approved) if passes_on else ()
        if not is_read and not verdict.findings and not verdict.tallies:
            if len(self._unremarkable) >= _REMEMBERED:
                self._unremarkable.clear()
            self._unremarkable.add(argv)

    def _effects(self, caller: Caller, argv: tuple[str, ...], env: Mapping[str, str]) -> list[Effect]:
        """Only what is definite: the rest is seen when it happens."""
        world, cwd = World(self._scope, env, live=True), os.readlink(f"/proc/{caller.thread}/cwd")
        is_script = argv[0].rpartition("/")[2] in SHELLS
        if not is_script and (stdin := _file_on_stdin(caller.thread)):
            effects = rules.of_script(f"{text.command_line(argv)} < {text.quote(stdin)}", world, cwd)
        else:
            effects = rules.of_program(argv, world, cwd)
        definite = []
        for effect in effects:
            is_guess = not effect.definite or effect.rule == "shell.unparsed"
            if is_guess or (is_script and not all(map(known, effect.argv))):
                continue
            if effect.targets:
                targets = [_as_seen(target, caller.process.command) for target in effect.targets]
                if effect.verb != "discard" and any(_is_left_to_boundary(t, caller.process) for t in targets):
                    continue
                effect = effect._replace(targets=tuple(targets))
            definite.append(effect)
        return definite

    def _is_step_of_git(self, caller: Caller) -> bool:
        parent = gitline.running(caller.thread, self._scope) if caller.process.under_git else None
        return (
            parent is not None
            and parent.subcommand in _GIT_WITH_STEPS
            and not {"foreach", "run"} & {*parent.args}
        )

    def _before_git(self, caller: Caller, argv: tuple[str, ...], env: Mapping[str, str]) -> None:
        cwd = os.readlink(f"/proc/{caller.thread}/cwd")
        line = gitline.read(argv)
        if line.subcommand in gitline.CHECKING_OUT:
            from corral.guard.git import checkout

            if obstacle := checkout.obstacle(line, cwd, self._scope):
                self._reporter.report_denial(caller, *obstacle, once=False)
                self._exit(caller, _GIT_FAILED)
                raise OSError(errno.EROFS, "git would stop half-way")
        if why := caller.process.command.before_git(argv, cwd, env):
            self._reporter.warn_unkept(caller, "git's branches and stashes", why)

    def _exit(self, caller: Caller, exit_code: int) -> None:
        from corral.guard.intercept import forced_exit

        forced_exit.exit_instead(caller.thread, caller.request, self._listener, exit_code)


def _file_on_stdin(thread: int) -> str | None:
    try:
        path = os.readlink(f"/proc/{thread}/fd/0")
    except OSError:
        return None
    return path if path[0] == "/" and not path.startswith("/dev/") and not path.endswith(DELETED) else None


def _is_left_to_boundary(target: Target, process: Process) -> bool:
    """Inside `.git`, git's editor may write a message, and a command may remove its own clone."""
    repository, marker, _ = f"{target.path}/".partition("/.git/")
    return bool(marker) and (process.under_git or f"{repository}/.git" in process.command.made)


def _as_seen(target: Target, command: Command) -> Target:
    # A made folder may hold a person's file, whose own deletion will then ask.
    is_own = target.path and (target.path in command.made or command.is_leftover(target.path))
    return target._replace(made=True) if is_own else target


def _harmless_deletions(verdict: Verdict, argv: tuple[str, ...]) -> list[Permit]:
    """The program's own deletions that passed, so that each file need not be judged again."""
    return [
        Permit(effect.rule, effect._replace(targets=targets))
        for effect in verdict.effects
        if effect.verb in DELETING and effect.argv == argv
        if (targets := tuple(target for target in effect.targets if target.path and not target.made))
    ]


def _saves_by_rename(finding: Finding, verdict: Verdict) -> bool:
    """`format a > a.new && mv a.new a` in a Makefile is an edit."""
    effect = finding.effect
    if effect.verb != "overwrite" or finding.rule != effect.rule:
        return False
    moves = [other for other in verdict.effects if other.verb == "move" and other.argv == effect.argv]
    return bool(moves) and all(source.made for move in moves for source in move.targets[::2])


def _sets_edits_aside(finding: Finding, parent: Process) -> bool:
    """Hook runners discard unstaged edits and bring them back. Should they fail to, the trash has them."""
    is_discard = finding.effect.verb == "discard" and finding.rule == finding.effect.rule
    return is_discard and any(word.rpartition("/")[2] in _HOOK_RUNNERS for word in parent.argv[:3])
