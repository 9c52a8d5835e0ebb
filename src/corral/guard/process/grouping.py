"""Where one command ends and the next begins. Questions, refusals and undo go by command."""

import os
import time

from corral.guard.process.command import WITH_NEXT_STEP, Command, Process, Starts
from corral.guard.process.executables import SHELLS, as_shown, shell_script
from corral.guard.process.steps import Steps
from corral.model.policy import Policy

# Whatever these start is part of their one job.
_TASK_RUNNERS = SHELLS | frozenset(
    """make gmake ninja cmake meson bazel scons just task npm yarn pnpm cargo go pip pip3 pytest
    tox nox pre-commit git gradle mvn rake xargs find""".split()
)
# Started from a wrapped shell, each of these is wrapped in its turn.
_AGENTS = frozenset("""aider claude codex copilot cursor-agent gemini goose opencode tmux screen""".split())

# What a long-lived program does by itself counts as one command until it pauses this long.
_PAUSE_SECONDS = {Starts.ALL: 2.0, Starts.SHELLS: 30.0}
# Work in the background that never pauses is cut into steps of this length.
_LONGEST_STRETCH_SECONDS = 300


class Commands:
    def __init__(
        self, run_id: str, conversation: str, policy: Policy, steps: Steps, *, wrapped: bool
    ) -> None:
        self._run_id = run_id
        self._policy = policy
        self._steps = steps
        # That of the latest command. A wrapped agent that names none has one conversation for its run.
        self._conversation = conversation or (run_id if wrapped else "")
        self._wrapped = wrapped
        self.open: list[Command] = []
        # The last shell that an unknown program started, if its refusal is the whole run's.
        self.latest: Command | None = None

    def new(self, shown: str) -> Command:
        command = Command(self._run_id, shown, self._conversation, self._policy, self._steps)
        self.open.append(command)
        return command

    def begin(self, process: Process) -> None:
        """Give a process a command of its own."""
        self.close_finished()
        before = process.command
        process.command = self.new(before.text)
        process.command.leaders.append(process)
        process.command.is_in_background = before.is_in_background
        process.offered = process.permits = ()
        for host in before.leaders:
            if host.starts == Starts.SHELLS:
                # Not renewed: its answers hold on, and its other children stay with it.
                if not (before.asking.locked() or before.set_aside):
                    before.save()
                before.started = WITH_NEXT_STEP  # it acts as an agent, and not as a server
            # A client may start a helper, such as git, in the middle of a tool's write.
            has_work = before.has_unsaved_work and not before.is_tool_call
            if host.starts == Starts.ALL and (has_work or before.refusal):
                self._renew(host)
        process.command.started = time.monotonic_ns()  # after the step that it has ended

    def begin_call(self, hook: Process, logged_as: str, title: str, conversation: str) -> None:
        """A wrapped agent is about to use a tool, so what its own process does next is that call's step."""
        self._conversation = conversation or self._conversation
        agent: Process | None = hook
        while agent and agent.starts != Starts.ALL:
            agent = agent.parent
        if agent and self._renew(agent):
            agent.command.text, agent.command.logged_as = title, logged_as
            agent.command.is_tool_call = True

    def note_conversation(self, command: Command, conversation: str) -> None:
        self._conversation = command.conversation = conversation or self._conversation

    def note_work(self, process: Process, now: float) -> None:
        """A shell or an agent that goes back to work first ends the steps of its finished commands."""
        process.command.last_active = now
        may_begin_step = process.starts != Starts.NONE and not process.command.has_unsaved_work
        if may_begin_step and any(command.has_unsaved_work for command in self.open):
            self.close_finished()

    def reopen(self, command: Command, now: float) -> None:
        """A process that the command left in the background is at work."""
        command.last_active, command.is_open, command.is_in_background = now, True, True
        self.open.append(command)

    def note_first_program(self, root: Process, name: str) -> None:
        if self._wrapped:
            root.starts, root.command.started = Starts.ALL, None
        elif name not in _TASK_RUNNERS:
            root.starts = Starts.SHELLS

    def note_program(self, process: Process, argv: tuple[str, ...]) -> bool:
        """A process starts a program. Returns whether that program is a command's first."""
        name, script = argv[0].rpartition("/")[2], shell_script(argv)
        if process.starts == Starts.ALL:
            if script is None or process.parent is None or process.name in SHELLS:
                return False  # a launcher gives way to the agent itself
            # Codex starts itself as the helper that then becomes the shell.
            process.starts, process.command.started = Starts.SHELLS, time.monotonic_ns()
        is_forked = not process.has_executed
        from_shell = is_forked and _runs_a_shell(process, self._wrapped)
        if process.starts == Starts.SHELLS and script is not None and is_forked and not from_shell:
            self._begin_under_unknown(process)
        # An agent may put a helper of its own, or `env`, in front of the shell.
        after_helper = process.starts == Starts.SHELLS and script is not None
        is_first = (is_forked or after_helper) and process in process.command.leaders
        # An agent that starts itself again keeps the name that the person typed.
        is_relaunch = self._wrapped and script is None and not from_shell and _names_an_agent(argv)
        if is_first and not is_relaunch:
            self._name(process, as_shown(argv))
            agent = process.parent
            if script is not None and agent and agent.starts == Starts.ALL and agent.command.has_unsaved_work:
                self._renew(agent)  # its next command ends a tool's step
        is_session = name in SHELLS and all(word.startswith("-") for word in argv[1:])
        if self._wrapped and (
            name in _AGENTS or (is_session and (is_first or process.starts == Starts.SHELLS))
        ):
            if not is_first:
                self.begin(process)
            process.starts, process.command.started = Starts.ALL, None
        elif name in _TASK_RUNNERS:
            process.starts = Starts.NONE
        elif is_first and not from_shell:
            process.starts = Starts.SHELLS
        return is_first

    def close_finished(self, *, idle: bool = False) -> None:
        """With `idle`, also end what background and long-lived processes have stopped doing."""
        for command in list(self.open):
            if command.asking.locked() or command.set_aside:
                continue
            pause = time.monotonic() - command.last_active
            hosts = [process for process in command.leaders if process.starts != Starts.NONE]
            if not idle and hosts:
                continue
            had_leaders = bool(command.leaders)
            command.leaders = [process for process in command.leaders if process.is_alive()]
            if not command.leaders and (had_leaders or pause > _PAUSE_SECONDS[Starts.ALL]):
                command.end()
                self._close(command)
            elif command.is_in_background and command.step_age > _LONGEST_STRETCH_SECONDS:
                command.save()
            elif (
                hosts
                and pause > _PAUSE_SECONDS[hosts[0].starts]
                and (command.has_unsaved_work or command.refusal)
            ):
                self._renew(hosts[0])

    def _begin_under_unknown(self, process: Process) -> None:
        """The program may be a script after all, so an answer to it holds for what it starts."""
        before, permits = process.command, (process.offered, process.permits)
        self.begin(process)
        process.offered, process.permits = permits
        process.command.refusal, process.command.prepaid = before.refusal, before.prepaid
        process.command.granted |= before.granted
        # An agent captures a command's output and reads the refusal there. A script's is the run's.
        self.latest = None if _captures_stderr(before, process) else process.command

    def _name(self, process: Process, shown: str) -> None:
        command = process.command
        others = any(leader.has_executed for leader in command.leaders if leader is not process)
        command.text = f"{command.text} | {shown}" if others else shown

    def _renew(self, host: Process) -> bool:
        before = host.command
        if before.asking.locked() or before.set_aside:
            return False
        host.command = self.new(before.program or before.text)
        host.command.program, host.command.started = host.command.text, before.started
        host.command.is_in_background = before.is_in_background
        host.command.leaders, before.leaders = before.leaders, []
        self._close(before)
        return True

    def _close(self, command: Command) -> None:
        command.save()
        if command.is_open:
            command.is_open = False
            self.open.remove(command)


def _names_an_agent(argv: tuple[str, ...]) -> bool:
    return any(word.rpartition("/")[2] in _AGENTS for word in argv[:3])


def _runs_a_shell(process: Process, wrapped: bool) -> bool:
    """Before its execve, a child still runs its parent's program. A script's name would not tell."""
    if not wrapped and process.starts == Starts.NONE:
        return False
    return os.readlink(f"/proc/{process.pid}/exe").rpartition("/")[2] in SHELLS


def _captures_stderr(host: Command, child: Process) -> bool:
    try:
        return not os.path.samefile(f"/proc/{host.leaders[0].pid}/fd/2", f"/proc/{child.pid}/fd/2")
    except (OSError, IndexError):
        return False
