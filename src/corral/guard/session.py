"""One run's guard at work, from the first syscall to the last process's end."""

import errno
import threading
import time
from contextlib import suppress

from corral.base import diagnostics
from corral.base.errors import CorralError
from corral.base.text import say, short_path
from corral.guard.dispatch import Decoder
from corral.guard.intercept import syscalls
from corral.guard.intercept.arguments import Arguments
from corral.guard.intercept.listener import Done, Listener
from corral.guard.process import permits, servers
from corral.guard.process.blocked import Blocked
from corral.guard.process.command import Command, Process
from corral.guard.process.grouping import Commands
from corral.guard.process.steps import Steps
from corral.guard.process.tree import Caller, Tree
from corral.guard.programs import Programs
from corral.guard.reporter import Reporter
from corral.guard.run import Run
from corral.linux import bpf, proc
from corral.sandbox import SandboxInfo

_TICK_SECONDS = 0.25
# These change no file, so they do not keep a long-lived program's own command going.
_INCIDENTAL = ("access", "connect", "listen", "kill", "execute", "exit")


class Session:
    def __init__(self, run: Run, sandbox: SandboxInfo, listener: Listener) -> None:
        job, wrapped, self._run = run.job, run.wrapped, run
        self._listener = listener
        self._workspace = job.policy.workspace
        self._steps: Steps = Steps(job.policy, lambda: self._tree.living(), listener.still_waits)
        self._commands = Commands(job.run_id, run.act.conversation, job.policy, self._steps, wrapped=wrapped)
        self._reporter = Reporter(run, sandbox, listener, self._commands)
        status = proc.status(sandbox.pid)
        self._root = Process(sandbox.pid, status.born if status else 0, self._commands.new(run.act.command))
        self._root.command.leaders.append(self._root)
        self._reporter.reported = None if wrapped else self._root.command
        self._wrapped = wrapped
        # Held while a deletion that was set aside is asked about, so that the run does not end meanwhile.
        self._settling = threading.Lock()
        self._tree = Tree(self._root, self._commands.begin)
        self._blocked = Blocked(job.policy.scope, self._tell_of_end)
        programs = Programs(self._reporter, listener, self._commands, self._root, run, self._before_rm)
        self._decoder: Decoder = Decoder(job, sandbox, listener, self._reporter, programs)
        self._calls = {
            number: (call, getattr(self._decoder, call.kind, None))
            for number, call in syscalls.by_number(bpf.MACHINE).items()
        }

    def start(self) -> None:
        verdict, admission = self._run.verdict, self._run.admission
        self._root.offered = permits.of_findings(admission.approved) + permits.of_own_work(verdict)
        self._root.command.prepaid = {tally.key: tally.amount for tally in verdict.tallies}
        self._listener.start(self._handle)
        threading.Thread(target=self._tick, daemon=True).start()

    def command_ended(self) -> str | None:
        with self._settling, self._listener.turn:
            self._settle_deletions()
            self._save_all()
            self._blocked.end_stuck(at_once=True)
            deciding = self._deciding_commands()
            self._reporter.reported = None
            for command in deciding:
                if command and command.refusal:
                    return (
                        command.refusal.partition("\n")[0] if "refusal" in command.said else command.refusal
                    )
            return None

    def _deciding_commands(self) -> tuple[Command | None, ...]:
        """Whose refusal would be the run's. What may be an agent ends with its last command's result."""
        return (self._root.command, self._commands.latest) if self._reporter.reported else ()

    def blocked_path(self) -> str:
        return self._decoder.blocked_path

    def close(self) -> None:
        with self._settling, self._listener.turn:
            self._settle_deletions()
            self._save_all()
            self._steps.close()

    def _before_rm(self, caller: Caller, args: tuple[str, ...], cwd: str) -> None:
        self._decoder.files.whole_folders.before_rm(caller, args, cwd)

    def _handle(self, request: int, thread: int, number: int, args: Arguments) -> None:
        call, decode = self._calls[number]
        assert decode is not None
        if call.kind == "exit" and not (
            self._decoder.has_drafts or any(command.set_aside for command in self._commands.open)
        ):
            return
        caller = None
        try:
            now = time.monotonic()
            process = self._tree.process(thread, now)
            caller = Caller(request, thread, process)
            if not process.command.is_open:
                self._commands.reopen(process.command, now)
                self._free_of_refusals()
            elif call.kind not in _INCIDENTAL:
                self._commands.note_work(process, now)
            decode(caller, call, args)
        except OSError as error:
            if error.errno == errno.EPERM and caller and caller.process.command.refusal:
                self._blocked.note(caller.process)
            if error.errno != errno.ENOENT:
                diagnostics.note("guard fails a syscall", syscall=call.name, error=str(error))
            raise
        except Done:
            raise
        except Exception as error:
            # Whatever went wrong in the guard, the syscall must not run unjudged.
            if caller and not caller.process.command.refusal:
                known = isinstance(error, CorralError)
                failure = CorralError(
                    f"the guard could not judge {call.name}: {error if known else repr(error)}"
                )
                self._reporter.refuse(caller, failure)
            raise OSError(errno.EPERM, "the guard failed") from error

    def _tick(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            with self._listener.turn:
                self._blocked.end_stuck()
                self._free_of_refusals()
                self._commands.close_finished(idle=True)
                self._steps.take_looks()
                self._note_servers()
                try:
                    self._disarm_rebases(all_over=False)
                except OSError as error:
                    say(f"cannot check an unfinished rebase for exec lines: {error.strerror}")
                deletions = (each for command in self._commands.open for each in command.set_aside.values())
                if not self._settling.locked() and any(deletion.is_overdue() for deletion in deletions):
                    threading.Thread(target=self._settle_overdue, daemon=True).start()

    def _note_servers(self) -> None:
        """It goes through all that a step has touched, so it waits for a pause."""
        running = servers.running(self._run.job.policy.scope)
        for command in {server.command for server in running}:
            if time.monotonic() - command.last_active > _TICK_SECONDS:
                command.note_servers(running)

    def _tell_of_end(self, program: Process, line: str) -> None:
        if program.command is self._reporter.reported:
            say(line)  # a daemon's own stderr leads nowhere
        else:
            self._reporter.tell(Caller.absent(program), line)

    def _free_of_refusals(self) -> None:
        for command in set(self._commands.open).difference(self._deciding_commands()):
            self._blocked.free(command)

    def _settle_overdue(self) -> None:
        with self._settling, self._listener.turn:
            self._settle_deletions(only_overdue=True)

    def _settle_deletions(self, *, only_overdue: bool = False) -> None:
        for command in list(self._commands.open):
            for deletion in list(command.set_aside.values()):
                if not only_overdue or deletion.is_overdue():
                    with suppress(OSError):  # the answer was no, and the file is back
                        self._decoder.files.set_aside.settle_own(Caller.absent(deletion.process))

    def _save_all(self) -> None:
        for command in self._commands.open:
            command.end()
        self._decoder.sockets.save()
        self._disarm_rebases(all_over=True)

    def _disarm_rebases(self, *, all_over: bool) -> None:
        for path in self._decoder.disarm_rebases(all_over=all_over):
            name = short_path(path, self._workspace)
            say(f"the exec lines in {name} are now comments: the host's git could have run them")
