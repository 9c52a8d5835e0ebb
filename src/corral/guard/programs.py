"""Judges each program as it starts, from its real arguments."""

import errno
import os
import shlex
import stat
from collections.abc import Callable
from contextlib import suppress

from corral import judge, rules
from corral.base import locations, text
from corral.base.errors import REFUSED
from corral.evidence import World
from corral.evidence.replay import Replay
from corral.git import commandline
from corral.git.commandline import CommandLine
from corral.guard.git import checkout, identity
from corral.guard.intercept import forced_exit
from corral.guard.intercept.arguments import Start
from corral.guard.intercept.listener import Listener
from corral.guard.intercept.paths import DELETED
from corral.guard.process import permits
from corral.guard.process.command import Command, Launch, Process
from corral.guard.process.executables import SHELLS, Executables, as_shown, shell_script
from corral.guard.process.grouping import Commands
from corral.guard.process.tree import Caller
from corral.guard.reporter import Attempt, Reporter
from corral.guard.run import Run
from corral.model.effects import DELETING, Effect, Target, Verdict, known
from corral.shell import agent_scripts

_GIT_FAILED = 1
_RM = ("/usr/bin/rm", "/bin/rm")
_DISCARDING_EDITS = ("git.checkout-files", "git.reset-hard", "git.stash-drop")
_REMEMBERED = 2_000


class Programs:
    def __init__(
        self,
        reporter: Reporter,
        listener: Listener,
        commands: Commands,
        root: Process,
        run: Run,
        before_rm: Callable[[Caller, tuple[str, ...], str], None],
    ) -> None:
        """The run's verdict is on the first program of `root`."""
        self._verdict, self._wrapped, self._before_rm = run.verdict, run.wrapped, before_rm
        self._reporter = reporter
        self._listener = listener
        self._commands = commands
        self._root = root
        self._policy = reporter.policy
        self._scope = reporter.policy.scope
        self._executables = Executables(self._scope)
        # Command lines that no rule of the catalogue or the policy is about.
        self._unremarkable: set[tuple[str, ...]] = set()

    def start(self, caller: Caller, start: Start) -> None:
        status, process = start.file.status, caller.process
        if status is None or not stat.S_ISREG(status.st_mode) or not status.st_mode & 0o111:
            return
        argv = self._executables.argv(caller.thread, start.called, start.file, start.argv)
        name = argv[0].rpartition("/")[2]
        cwd = os.readlink(f"/proc/{caller.thread}/cwd")
        is_git = name.startswith("git") and identity.is_git(start.file.path, self._scope)
        is_root = process is self._root and not process.has_executed
        if is_root:
            self._commands.note_first_program(process, name)
        is_first = is_root or self._commands.note_program(process, argv)
        launch = Launch((start.called or start.file.path, *start.argv[1:]), cwd, start.env)
        if is_first and not is_root:
            is_whole = shell_script(argv) is not None or not _is_fed_by_pipeline(process)
            # The variables lie in memory that the execve is about to replace.
            process.command.launches[process.pid] = launch._replace(env=dict(start.env)) if is_whole else None
            self._commands.note_conversation(process.command, agent_scripts.conversation_in(start.env))

        own = tuple(permit for permit in process.offered if permit.is_for(argv))
        if is_root and argv == start.argv:
            own += permits.of_passed(self._verdict, argv)
            process.command.note(self._verdict, argv)
        elif not (is_git and identity.starts_own_steps(caller.thread, self._scope)):
            try:
                own += self._judge(caller, argv, launch, is_first)
                if self._wrapped and is_first and not is_root and _is_a_command(argv, process):
                    self._reporter.log_command(caller)
            except PermissionError:
                if is_first:
                    self._exit(caller, REFUSED)
                raise
        process.permits += own
        if is_git:
            self._before_git(caller, argv, cwd)
        elif start.file.path in _RM and argv == start.argv:
            self._before_rm(caller, argv[1:], cwd)
        process.argv, process.has_executed = argv, True
        is_jj = name == "jj" and identity.is_git(start.file.path, self._scope)
        process.under_git = process.under_git or is_git or is_jj

    def _judge(
        self, caller: Caller, argv: tuple[str, ...], launch: Launch, is_first: bool
    ) -> tuple[permits.Permit, ...]:
        """Returns what the program may then do. Raises PermissionError if it may not start."""
        process, name = caller.process, argv[0].rpartition("/")[2]
        # A script in a file may be huge, and all that it does is seen when it happens.
        is_read = bool(process.offered) or (
            shell_script(argv) is not None if name in SHELLS else self._executables.is_known(name)
        )
        if not is_read and (not self._policy.rules or argv in self._unremarkable):
            return ()
        shown = as_shown(argv)

        def judged() -> Verdict:
            effects = [Effect("run", "run", "reversible", argv, decision="allow")]
            if is_read:
                world = World(self._scope, launch.env, live=True)
                effects = _definite_effects(caller, argv, launch.cwd, world)
                effects = effects if is_first else _with_circumstances(effects, process, world)
            return judge.effects(effects, shown, self._policy, live=True)

        def has_parts(verdict: Verdict) -> bool:
            return name in SHELLS or sum(effect.rule == "run" for effect in verdict.effects) > 1

        verdict = self._reporter.settle(caller, Attempt(shown, judged, has_parts, not is_first, launch))
        approved = permits.of_findings(finding for finding in verdict.findings if finding.decision == "ask")
        # What reads its program from stdin shows the guard none of it, though the gate saw it all.
        passes_on = has_parts(verdict) or argv[1:] in ((), ("-",))
        process.offered = (*process.offered, *approved, *permits.of_own_work(verdict)) if passes_on else ()
        if not is_read and not verdict.findings and not verdict.tallies:
            if len(self._unremarkable) >= _REMEMBERED:
                self._unremarkable.clear()
            self._unremarkable.add(argv)
        return (*(permit for permit in approved if permit.is_for(argv)), *permits.of_passed(verdict, argv))

    def _before_git(self, caller: Caller, argv: tuple[str, ...], cwd: str) -> None:
        process, line = caller.process, commandline.parse(argv)
        if line.subcommand in checkout.SUBCOMMANDS and (
            obstacle := checkout.obstacle(line, cwd, self._scope)
        ):
            self._reporter.report_denial(caller, *obstacle, once=False)
            self._exit(caller, _GIT_FAILED)
            raise OSError(errno.EROFS, "git would stop half-way")
        if line.subcommand == "worktree" and line.args[:1] in (("remove",), ("prune",)):
            process.command.disown(process.command.repositories.shared_worktrees())
        if process.parent and _shelves_edits(line):
            process.parent.has_shelved_edits = True

    def _exit(self, caller: Caller, exit_code: int) -> None:
        forced_exit.exit_instead(caller.thread, caller.request, self._listener, exit_code)


def _is_a_command(argv: tuple[str, ...], process: Process) -> bool:
    """Whether it is what a shell was told to run or an agent's model asked for, and no helper of theirs."""
    script = shell_script(argv)
    if script is None:
        return process.name in SHELLS and not process.has_executed
    with suppress(ValueError):
        words = shlex.split(script)
        if words[:2] == [locations.launcher(), "hook"] and text.command_line(words) == script:
            return False
    return not process.command.logged_as


def _definite_effects(caller: Caller, argv: tuple[str, ...], cwd: str, world: World) -> list[Effect]:
    """The others are seen when they happen."""
    is_script = argv[0].rpartition("/")[2] in SHELLS
    if not is_script and (stdin := _file_on_stdin(caller.thread)):
        effects = rules.of_script(f"{text.command_line(argv)} < {text.quote(stdin)}", world, cwd)
    else:
        effects = rules.of_program(argv, world, cwd)
    definite, command = [], caller.process.command
    for effect in effects:
        is_guess = not effect.definite or effect.rule == "shell.unparsed"
        if is_guess or (is_script and not all(map(known, effect.argv))):
            continue
        if effect.targets:
            if effect.verb in (*DELETING, "discard"):
                for path in filter(None, (target.path for target in effect.targets)):
                    command.disown(command.repositories.shared_in(path))
            targets = [_as_seen(target, command) for target in effect.targets]
            if effect.verb != "discard" and any(_is_left_to_boundary(t, caller.process) for t in targets):
                continue
            effect = effect._replace(targets=tuple(targets))
        definite.append(effect)
    return definite


def _with_circumstances(effects: list[Effect], process: Process, world: World) -> list[Effect]:
    """What is known of a step in a tool's work, which a command that was typed does not have."""
    saves = set()
    if any(effect.verb == "move" for effect in effects):
        # `format a > a.new && mv a.new a`
        replay = Replay(world)
        moves = (step for step in map(replay.step, effects) if step.verb == "move")
        saves = {move.argv for move in moves if all(_is_new(source, world) for source in move.targets[::2])}
    is_shelved = process.parent is not None and process.parent.has_shelved_edits

    def marked(effect: Effect) -> Effect:
        if effect.verb == "overwrite" and effect.argv in saves:
            return effect._replace(circumstance="save")
        if is_shelved and effect.verb == "discard" and effect.rule in _DISCARDING_EDITS:
            # The rule's own decision did not know that the edits are saved.
            return effect._replace(circumstance="shelved", decision=None)
        return effect

    return list(map(marked, effects))


def _is_new(target: Target, world: World) -> bool:
    return target.made or (target.path is not None and world.in_scratch(target.path))


def _is_fed_by_pipeline(process: Process) -> bool:
    with suppress(OSError):
        stdin = os.readlink(f"/proc/{process.pid}/fd/0")
        is_inherited = process.parent and stdin == os.readlink(f"/proc/{process.parent.pid}/fd/0")
        return stdin.startswith("pipe:") and not is_inherited
    return False


def _shelves_edits(line: CommandLine) -> bool:
    """Hook runners save unstaged edits in one of these ways, discard them, and later bring them back."""
    is_patch = line.subcommand in ("diff", "diff-index", "diff-files") and "--binary" in line.args
    return is_patch or (line.subcommand == "stash" and line.args[:1] == ("create",))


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
