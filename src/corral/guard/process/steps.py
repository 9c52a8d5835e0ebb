"""The steps of one run on the timeline. Between syscalls, it notes how they have left their files."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any

from corral.base.text import say
from corral.linux import proc
from corral.model.policy import Policy

if TYPE_CHECKING:
    from corral.timeline.recording.recorder import Recorder

# Files are settled once their step has paused this long. In a burst they are left for a while.
_QUIET_SECONDS = 0.02
_BURST_SECONDS = 2.0
_BULK_SECONDS = 30.0
_IDLE_SECONDS = 0.25
# A thread that has been answered is through its syscall by then, however busy the machine.
_SYSCALL_SECONDS = 1.0
# After an interrupt, a command's processes may take this long to follow it.
_DYING_SECONDS = 1.0

# A request's id, the thread that made it, and that thread's process.
Syscall = tuple[int, int, object]


class Steps:
    def __init__(
        self, policy: Policy, living: Callable[[], Iterable[int]], still_waits: Callable[[int], bool]
    ) -> None:
        self._policy, self._living, self._still_waits = policy, living, still_waits
        self._running: list[Recorder] = []
        # Finished, but their processes still write to files that they opened.
        self._holding: list[Recorder] = []
        self._looks: list[tuple[float, Callable[[bool], object]]] = []
        self._used_ids: Counter[str] = Counter()
        self._has_work = threading.Event()
        self._thread: threading.Thread | None = None

    def begin(self, header: Callable[[], dict[str, Any]]) -> "Recorder":
        # Most commands change no file.
        from corral.timeline.open_files import Writers
        from corral.timeline.recording.recorder import Recorder

        def numbered() -> dict[str, Any]:
            fields = header()
            number = self._used_ids[fields["id"]] = self._used_ids[fields["id"]] + 1
            return fields | {"id": fields["id"] if number == 1 else f"{fields['id']}.{number}"}

        written: Callable[[Collection[str]], set[str]] = Writers(self._living).among
        step = Recorder(numbered, self._policy, written, self._has_work.set)
        self._running.append(step)
        if self._thread is None:
            self._thread = threading.Thread(target=self._watch, daemon=True)
            self._thread.start()
        return step

    def finish(self, step: "Recorder", *, refused: bool) -> str | None:
        """Returns its id, if it is on the timeline."""
        # A process that was left in the background may be just about to open its file.
        for _ in range(20):
            if self._has_returned(step.last_syscall, (time.monotonic_ns() - step.last_change) / 1e9):
                break
            time.sleep(0.002)
        self._running.remove(step)
        step_id, notice = step.finish(refused=refused)
        if step.held:
            self._holding.append(step)
            self._has_work.set()
        if notice:
            say(notice)
        return step_id

    def publish(self) -> bool:
        """Let the judge see what the run has made so far. False if there was nothing to add."""
        return sum(step.publish() for step in self._running) > 0

    def look_again(self, look: Callable[[bool], object]) -> None:
        """Once the processes that are ending with their command have gone. It is told if the run is over."""
        self._looks.append((time.monotonic() + _DYING_SECONDS, look))

    def take_looks(self, *, all_over: bool = False) -> None:
        while self._looks and (all_over or self._looks[0][0] <= time.monotonic()):
            self._looks.pop(0)[1](all_over)

    def close(self) -> None:
        self.take_looks(all_over=True)
        for step in self._holding:
            step.release_closed(all_over=True)

    def _watch(self) -> None:
        while self._has_work.wait():
            self._has_work.clear()
            pause = _QUIET_SECONDS
            while self._holding or not all(step.is_settled for step in self._running):
                time.sleep(pause)
                quiet = min(map(self._settle, list(self._running)), default=_IDLE_SECONDS)
                for step in list(self._holding):
                    step.release_closed()
                    if not step.held:
                        self._holding.remove(step)
                # What is still pending after a while is held open, as a server's log is.
                is_behind = any(step.is_bulky for step in self._running)
                if quiet >= _IDLE_SECONDS and not is_behind and self._has_work.wait(_IDLE_SECONDS):
                    self._has_work.clear()

    def _settle(self, step: "Recorder") -> float:
        """Returns for how long the step has changed nothing."""
        quiet = (time.monotonic_ns() - step.last_change) / 1e9
        least_age = 0 if quiet >= _QUIET_SECONDS else _BURST_SECONDS
        least_age = _BULK_SECONDS if step.is_bulky and quiet < _IDLE_SECONDS else least_age
        if not step.is_settled:
            step.settle(lambda syscall, age: age >= least_age and self._has_returned(syscall, age))
            if quiet >= _IDLE_SECONDS and self._has_returned(step.last_syscall, quiet):
                step.settle_git(if_last_change=step.last_change)
        return quiet

    def _has_returned(self, syscall: Syscall | None, age: float) -> bool:
        """The guard answers a syscall before it runs. It has run once its thread is asleep, or gone."""
        if syscall is None:
            return True
        request, thread, _ = syscall
        if request and self._still_waits(request):
            return False
        state = b"" if age > _SYSCALL_SECONDS else proc.read(f"{thread}/stat").rpartition(b") ")[2][:1]
        return state not in (b"R", b"D")
