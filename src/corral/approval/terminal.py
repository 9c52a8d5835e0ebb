"""The question on the terminal. The answer comes from /dev/tty, never from the command's stdin."""

import os
import select
import signal
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from corral.approval import wording
from corral.approval.question import Answer, Question, user_name
from corral.base.text import printable
from corral.store.presence import ByteLock

_POLL_SECONDS = 0.1


class NoAnswer(Exception):
    """The wait is over and nobody has answered. Its text says why."""


# Called while waiting. Raises NoAnswer when it is time to give up.
Patience = Callable[[], None]


class Terminal:
    def __init__(self, fd: int, patience: Patience) -> None:
        self._fd = fd
        self._patience = patience
        self.closed = False

    def show(self, text: str) -> None:
        data = text.encode(errors="replace")
        try:
            while data:
                if select.select([], [self._fd], [], _POLL_SECONDS)[1]:
                    with suppress(BlockingIOError):
                        data = data[os.write(self._fd, data) :]
                else:
                    self._patience()
        except OSError:
            raise self._gone() from None

    def prompt(self, text: str) -> str:
        """One line, without whatever was typed before the prompt appeared."""
        with suppress(termios.error):
            termios.tcflush(self._fd, termios.TCIFLUSH)
        self.show(f"  {text} ")
        try:
            return self._line()
        except (NoAnswer, KeyboardInterrupt):
            # A half-typed answer must not reach the shell, or the next question.
            with suppress(OSError, termios.error):
                termios.tcflush(self._fd, termios.TCIFLUSH)
                os.write(self._fd, b"\n")
            raise

    def confirm(self, text: str) -> bool:
        return _is_yes(self.prompt(f"{text} [y]es  [N]o"))

    def _line(self) -> str:
        line = None
        while line is None:
            ready = select.select([self._fd], [], [], _POLL_SECONDS)[0]
            self._patience()
            try:
                line = os.read(self._fd, 4096) if ready else None
            except OSError as error:
                line = None if isinstance(error, BlockingIOError) else b""
        if not line.endswith(b"\n"):
            raise self._gone()
        return line.decode(errors="replace").strip()

    def _gone(self) -> NoAnswer:
        self.closed = True
        return NoAnswer("the terminal was closed")


def available() -> bool:
    """Whether there is a terminal that this process may read: a background job may not."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as tty:
        return os.tcgetpgrp(tty.fileno()) == os.getpgrp()
    return False


@contextmanager
def opened(patience: Patience = lambda: None) -> Iterator[Terminal]:
    """The terminal, for this question alone, reading whole lines whatever mode it was left in."""
    try:
        fd = os.open("/dev/tty", os.O_RDWR | os.O_NONBLOCK)
    except OSError:
        raise NoAnswer("the terminal was closed") from None
    terminal = Terminal(fd, patience)
    try:
        with _surviving_hangup(terminal), _turn(patience), _line_mode(fd):
            yield terminal
    finally:
        os.close(fd)


def converse(terminal: Terminal, question: Question, preview: Callable[[], str] | None = None) -> Answer:
    """Put the prompt under a question that is on the screen already."""
    lasting = question.lasting_rules
    yes = f"[y]es, with all further {question.further.kind}" if question.further else "[y]es"
    prompt = (
        f"Run it? {yes}  [N]o  [d]etails" + "  [h]our" * question.grantable + "  [a]lways" * bool(lasting)
    )
    while True:
        typed = terminal.prompt(prompt)
        reply = typed.lower()
        if reply in ("d", "details"):
            if preview and not question.diff:
                question = question._replace(diff=preview())
            terminal.show(wording.details(question) + "\n")
        elif reply in ("h", "hour") and question.grantable:
            allowed = " and ".join(wording.grants(question).values())
            if terminal.confirm(f"Allow {allowed} in this workspace for an hour, whatever the targets?"):
                return Answer(True, user_name(), "terminal", for_an_hour=True)
        elif reply in ("a", "always") and lasting:
            terminal.show("".join(f"    {printable(rule.words)}\n" for rule in lasting))
            if terminal.confirm("Always allow this in this project, and run it?"):
                return Answer(True, user_name(), "terminal", always=tuple(rule.subject for rule in lasting))
        else:
            return Answer(_is_yes(reply), user_name(), "terminal", _reason_in(typed))


def ask(question: Question, patience: Patience, preview: Callable[[], str] | None) -> Answer:
    with opened(patience) as terminal:
        terminal.show(f"{wording.headline(question)}\n{wording.summary(question)}\n")
        return converse(terminal, question, preview)


def _is_yes(reply: str) -> bool:
    return reply.lower() in ("y", "yes")


def _reason_in(reply: str) -> str:
    """The words after a no. Any other reply is dropped: it may be a password meant for another prompt."""
    word, _, rest = reply.partition(" ")
    return rest.strip() if word.lower().rstrip(",:.") in ("n", "no") else ""


@contextmanager
def _surviving_hangup(terminal: Terminal) -> Iterator[None]:
    """Ignore SIGHUP, so that corral survives a closed terminal and logs the refusal."""
    try:
        before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    except ValueError:  # only the main thread can set handlers
        before = None
    try:
        yield
    finally:
        # After a hangup the shell forwards its own SIGHUP, which may not have arrived yet.
        if before is not None and not terminal.closed:
            signal.signal(signal.SIGHUP, before)


@contextmanager
def _turn(patience: Patience) -> Iterator[None]:
    """Ask one question at a time, or a yes could go to the one that was not read.

    Each process group has its own lock, so that a suspended job blocks no other.
    """
    with ByteLock("terminals", os.getpgrp()) as lock:
        while not lock.take():
            patience()
            time.sleep(_POLL_SECONDS)
        yield


@contextmanager
def _line_mode(fd: int) -> Iterator[None]:
    try:
        before = termios.tcgetattr(fd)
        iflag, oflag, cflag, lflag, *rest = before
        iflag = iflag & ~(termios.INLCR | termios.IGNCR) | termios.ICRNL
        oflag |= termios.OPOST | termios.ONLCR
        lflag |= termios.ICANON | termios.ECHO | termios.ISIG
        termios.tcsetattr(fd, termios.TCSANOW, [iflag, oflag, cflag, lflag, *rest])
    except termios.error:
        raise NoAnswer("the terminal was closed") from None
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(fd, termios.TCSANOW, before)
