"""What the guard remembers of one command and its processes: its answers, and its step on the timeline."""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import Enum
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from corral.base.locations import inside
from corral.base.text import command_line
from corral.guard.process.own_repositories import OwnRepositories
from corral.guard.process.permits import Permit
from corral.guard.process.steps import Steps
from corral.linux import proc
from corral.model.effects import Verdict, shown
from corral.model.policy import Policy

if TYPE_CHECKING:
    from corral.timeline.recording.recorder import Recorder

_SET_ASIDE_SECONDS = 5
_BEYOND_FILES = ("drop", "destroy", "kill", "format", "push", "publish", "send")
_LONGEST_NOTE = 200
# As the time at which a command started: whenever its next step begins.
WITH_NEXT_STEP = 0


class Starts(Enum):
    """Which of a process's children begin a command of their own."""

    NONE = 0
    # An unknown program may be an agent, and an agent hands its commands to `sh -c`.
    SHELLS = 1
    ALL = 2


class Process:
    """A guarded process. A child starts with its parent's program and permits."""

    def __init__(self, pid: int, born: int, command: "Command", parent: "Process | None" = None) -> None:
        self.pid = pid
        self.born = born
        self.parent = parent
        self.command = command
        self.argv: tuple[str, ...] = parent.argv if parent else ()
        self.starts: Starts = parent.starts if parent else Starts.NONE
        # What was approved for a script, for as long as only the script's own programs run.
        self.offered: tuple[Permit, ...] = parent.offered if parent else ()
        # What was approved, or found harmless, for this very program.
        self.permits: tuple[Permit, ...] = parent.permits if parent else ()
        self.under_git: bool = parent.under_git if parent else False
        # Whether the program that it runs is its own, and not its parent's after a fork.
        self.has_executed = False
        # Whether a git that it started has saved the working tree's edits, as a patch or a stash.
        self.has_shelved_edits = False

    @property
    def name(self) -> str:
        return self.argv[0].rpartition("/")[2] if self.argv else "a process"

    def is_alive(self) -> bool:
        now = proc.status(self.pid)
        return now is not None and now.born == self.born and not now.has_ended


class Deletion(NamedTuple):
    """One that has been set aside."""

    process: Process
    since: float
    # Another name of the deleted file.
    spare: str

    def is_overdue(self) -> bool:
        return time.monotonic() - self.since > _SET_ASIDE_SECONDS or not self.process.is_alive()


class Launch(NamedTuple):
    """How a program was started, so that a dry run can repeat it."""

    argv: tuple[str, ...]
    cwd: str
    env: Mapping[str, str]


class Made:
    """The files that a command has made, and that nobody else has changed since."""

    def __init__(self, command: "Command") -> None:
        self._command = command

    def __contains__(self, path: str) -> bool:
        command = self._command
        if path in command.git_drafts or (command.has_unsaved_work and command.step.made(path)):
            return True
        if not command.lies_in_new_folder(path):
            return False
        origin = command.origin(path)
        return origin == path or command.lies_in_new_folder(origin)


class Command:
    def __init__(self, run_id: str, text: str, conversation: str, policy: Policy, steps: Steps) -> None:
        self.run_id = run_id
        self.text = text
        # For a long-lived program: its own name, while `text` is that of a tool call.
        self.program = ""
        self.is_tool_call = False
        self.conversation = conversation
        # Its own id in the log, if it has one there.
        self.logged_as = ""
        # On the monotonic clock. None where each of its steps counts from its first change.
        self.started: int | None = time.monotonic_ns()
        self.is_in_background = False
        self._policy = policy
        self._steps = steps
        self._step: Recorder | None = None
        self._step_began = 0
        self._servers_noted = 0.0
        # It lasts while one of these lives.
        self.leaders: list[Process] = []
        # Its first programs, by pid. None for one that a pipeline feeds, which cannot be run by itself.
        self.launches: dict[int, Launch | None] = {}
        self.is_open = True
        self.last_active = time.monotonic()

        # One question at a time: the answer may settle the next.
        self.asking = threading.Lock()
        self.refusal: str | None = None
        # What a yes has settled for the rest of the command. See `approved.extent`.
        self.granted: set[str] = set()
        # By counter: what was spent for the command as a whole, and its parts have yet to use.
        self.prepaid: dict[str, int] = {}
        # The kinds of message that it has been given.
        self.said: set[str] = set()
        # Called with its step's id, once that is finished.
        self.when_saved: Callable[[str | None], None] | None = None

        self.made = Made(self)
        # What it has created in git folders, where the timeline lists only a few files.
        self.git_drafts: set[str] = set()
        self.repositories = OwnRepositories(policy.scope, self.origin)
        # The files that the policy has let it edit, which it may open again and again.
        self.may_edit: set[str] = set()
        # Files that earlier commands made, judged in one go, with the change time that they had then.
        self.cleared: dict[str, int] = {}
        self.set_aside: dict[str, Deletion] = {}

    @property
    def has_unsaved_work(self) -> bool:
        return self._step is not None

    @property
    def step(self) -> "Recorder":
        if self._step is None:
            self._step, self._step_began = self._steps.begin(self._header), time.monotonic_ns()
            if self.started == WITH_NEXT_STEP:
                self.started = self._step_began
        return self._step

    @property
    def step_age(self) -> float:
        return (time.monotonic_ns() - self._step_began) / 1e9 if self._step else 0

    def _header(self) -> dict[str, object]:
        return {
            "id": self.logged_as or self.run_id,
            "command": self.text,
            "workspace": self._policy.workspace,
            "conversation": self.conversation,
            "started": self.started or self._step_began,
            "background": self.is_in_background,
            "pinned": self._policy.destructive_verbs == "unless_undoable",
        }

    def origin(self, path: str) -> str:
        """Where `path` was when the step began."""
        return self._step.origin(path) if self._step else path

    def lies_in_new_folder(self, path: str) -> bool:
        """Whether it is in build output or a git folder that the step made, whose content is not listed."""
        return self._step is not None and self._step.lies_in_whole(path)

    def disown(self, git_dirs: Iterable[str]) -> None:
        """Before a deletion of git folders that it made, and that somebody else has worked in.

        A step keeps nothing of what it made itself. So it ends here, and the next finds them like any other.
        """
        shared = list(git_dirs)
        for git_dir in shared:
            self.repositories.forget(git_dir)
            self.git_drafts = {path for path in self.git_drafts if not inside(path, git_dir)}
        if shared and self._step:
            self._step.git.shared.update(shared)
            self.save()

    def is_leftover(self, path: str) -> bool:
        """Whether it is the backup of a file that was then saved."""
        origin = self.origin(path)
        return origin != path and self.step.touched(origin) and os.path.lexists(origin)

    def recorded(self) -> bool:
        """Let the judge see what the run has made so far. False if there was nothing to add."""
        return self._steps.publish()

    def note(self, verdict: Verdict, argv: tuple[str, ...] | None = None) -> None:
        """For a review of its step: what cannot be taken back, and what passed only because it can.

        With `argv`, only that program's own effects. Those that it starts are seen by themselves.
        """
        for effect in verdict.effects if argv is None else (e for e in verdict.effects if e.argv == argv):
            is_beyond_files = effect.verb in _BEYOND_FILES and not effect.file
            if effect.risk == "outward" or (effect.risk == "destructive" and is_beyond_files):
                what = shown(command_line(effect.argv)) or self.text
                self.step.note("outward", f"{what[:_LONGEST_NOTE]}: {effect.reason}")
        for finding in verdict.findings:
            if finding.unasked and not finding.effect.syscall:
                self.step.note("unasked", f"{finding.command[:_LONGEST_NOTE]}: {finding.reason}")

    def note_servers(self, servers: Collection[Process]) -> None:
        """A server's work is in the background for as long as it runs, even if the command waits for it."""
        if self._step and not self.is_in_background and self._servers_noted != self.last_active:
            self._servers_noted = self.last_active
            self._set_background(self._step, servers.__contains__)

    def end(self) -> None:
        """What its remaining processes have done is background work, unless they are just slow to die."""
        step = self._step
        if step and not self.is_in_background and self._set_background(step, Process.is_alive):
            self._steps.look_again(
                lambda all_over: self._set_background(step, lambda each: not all_over and each.is_alive())
            )
        self.save()
        self.is_in_background = True

    def _set_background(self, step: "Recorder", is_left_running: Callable[[Process], bool]) -> bool:
        is_left_running = cache(is_left_running)

        def is_background(process: Process | None) -> bool:
            while process and process.command is self:
                if is_left_running(process):
                    return True
                process = process.parent
            return False

        return step.set_background(is_background)

    def save(self) -> None:
        """Finish its step. Whatever it does later starts another."""
        step, self._step = self._step, None
        if step:
            step_id = self._steps.finish(step, refused=self.refusal is not None)
            if when_saved := self.when_saved:
                self.when_saved = None
                when_saved(step_id)
