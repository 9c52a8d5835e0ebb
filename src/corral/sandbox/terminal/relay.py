"""Stands between the user's terminal and a pty of the command's own.

The command never holds the real terminal, so it can neither type into it nor read or redraw a
question. While it leaves its pty's settings alone, the real terminal stays as it is too: it edits
lines and sends Ctrl-C to the whole pipeline, and a line is fetched only when the command waits for
one. Once the command changes a setting, the real terminal goes raw and every key is passed on.
"""

import fcntl
import os
import select
import signal
import sys
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from corral.linux import libc
from corral.sandbox.terminal import pending_reads
from corral.sandbox.terminal.display import Display

_TIOCGDEV, _TIOCSPTLCK, _TIOCGPTPEER = 0x80045432, 0x40045431, 0x5441
_INPUT, _OUTPUT, _LOCAL, _KEYS = 0, 1, 3, 6
_NEWLINES = termios.OPOST | termios.ONLCR
_CHUNK = 1 << 16
# The kernel reports neither a change to a pty's settings nor a new reader, so both are polled.
_POLL_SECONDS = 0.03

Settings = list[Any]


def _device(fd: int) -> bytes | None:
    return fcntl.ioctl(fd, _TIOCGDEV, bytes(4)) if os.isatty(fd) else None


class Terminal:
    def __init__(self, real: int, open_pty: Callable[[], int]) -> None:
        """`close` closes `real` too."""
        self.real = real
        self.pty = open_pty()
        os.set_blocking(self.pty, False)
        fcntl.ioctl(self.pty, _TIOCSPTLCK, bytes(4))
        flags = os.O_RDWR | os.O_NOCTTY | os.O_CLOEXEC
        self.commands_end = fcntl.ioctl(self.pty, _TIOCGPTPEER, flags)
        self._probe = fcntl.ioctl(self.pty, _TIOCGPTPEER, flags | os.O_NONBLOCK)
        if self._in_foreground():  # Otherwise the settings are those of the shell's line editor.
            termios.tcsetattr(self.pty, termios.TCSANOW, termios.tcgetattr(real))
        self._untouched = termios.tcgetattr(self.pty)
        self.resize()
        self._command = self._session = 0
        # The real terminal's own settings, and those that replace them, while it is raw.
        self._saved: Settings | None = None
        self._raw: Settings | None = None
        self._to_command = self._to_user = self._echo = b""
        self._next_poll = 0.0
        self._paused = self._gone = False
        self._display, self._after_question = Display(), b""

    def substitute_pty(self, stdio: list[int]) -> list[int]:
        return [self.commands_end if _device(fd) == _device(self.real) else fd for fd in stdio]

    def attach(self, command: int, session: int) -> None:
        self._command, self._session = command, session

    @property
    def is_raw(self) -> bool:
        return self._saved is not None

    def foreground_group(self) -> int:
        group = os.tcgetpgrp(self.pty)
        return self._command if group in (0, self._session) else group

    def resize(self) -> None:
        with suppress(OSError):
            fcntl.ioctl(self.pty, termios.TIOCSWINSZ, fcntl.ioctl(self.real, termios.TIOCGWINSZ, bytes(8)))

    def relay_until(self, others: list[int]) -> set[int]:
        """Pass keys and output on until one of `others` is ready."""
        while not self._paused:
            reads, writes = list(others), []
            if self._to_user:
                writes.append(self.real)
            else:
                reads.append(self.pty)
            if self._to_command:
                writes.append(self.pty)
            elif not self._gone and time.monotonic() >= self._next_poll:
                reads.append(self.real)
            ready = libc.wait_for(reads, writes, _POLL_SECONDS)
            if self.pty in ready and not self._to_user:
                self._take_output()
            # Before the output, which may be the prompt for a password.
            self._follow_settings()
            self._show_output()
            if self.real in ready and self.real in reads:
                self._take_input()
            self._to_command = _write_some(self.pty, self._to_command)
            if found := ready.intersection(others):
                return found
        return libc.wait_for(others)

    def _take_output(self) -> bool:
        data = _read_some(self.pty, _CHUNK)
        if data.endswith(b"\r"):
            data += _read_some(self.pty, 1)
        self._display.notice(data)
        repeated = min(len(data), len(self._echo))
        if data[:repeated] == self._echo[:repeated]:
            data, self._echo = data[repeated:], self._echo[repeated:]
        else:
            self._echo = b""
        if termios.tcgetattr(self.pty)[_OUTPUT] & _NEWLINES == _NEWLINES:
            data = data.replace(b"\r\n", b"\n")  # The real terminal adds them again.
        self._to_user += data
        return bool(data or repeated)

    def _show_output(self) -> None:
        self._to_user = _write_some(self.real, self._to_user)

    def _take_input(self) -> None:
        if not self.is_raw and not self._is_awaited():
            self._next_poll = time.monotonic() + _POLL_SECONDS
            return
        by_line = not self.is_raw and self._untouched[_LOCAL] & termios.ICANON
        try:
            data = self._read_line() if by_line else os.read(self.real, _CHUNK)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data and not os.isatty(self.real):
            self._gone = True
            with suppress(ProcessLookupError, PermissionError):
                if (group := self.foreground_group()) > 0:
                    os.killpg(group, signal.SIGHUP)
        if by_line:
            if self._untouched[_LOCAL] & termios.ECHO:
                self._echo += data.replace(b"\n", b"\r\n")  # The real terminal has shown it.
            if not data.endswith(b"\n"):
                data += self._untouched[_KEYS][termios.VEOF]
            # Give the reader time to wake, or it would seem to wait for the next line too.
            self._next_poll = time.monotonic() + _POLL_SECONDS / 3
        self._to_command = data

    def _read_line(self) -> bytes:
        """One read would take all the lines that were pasted while the shell's editor was on."""
        waiting = int.from_bytes(fcntl.ioctl(self.real, termios.FIONREAD, bytes(4)), sys.byteorder)
        line = os.read(self.real, 1)
        while (
            line and len(line) < waiting and not line.endswith(b"\n") and (more := _read_some(self.real, 1))
        ):
            line += more
        return line

    def _is_awaited(self) -> bool:
        if not self._session or select.select([self._probe], [], [], 0)[0]:
            return False
        if pending_reads.is_reading(self._probe):
            return True
        return self._in_foreground() and pending_reads.is_polling(self._probe, self._session)

    def _in_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(self.real) == os.getpgrp()
        except OSError:  # not this process's controlling terminal, so there is no background
            return True

    def _follow_settings(self) -> None:
        settings = termios.tcgetattr(self.pty)
        # A shell with job control needs Ctrl-C and Ctrl-Z for itself alone.
        runs_jobs = self._command and self.foreground_group() != self._command and self.is_raw
        if settings == self._untouched and not runs_jobs:
            self.restore()
        elif not self._gone:
            self._make_raw(settings[_OUTPUT])

    def _make_raw(self, output: int) -> None:
        if self._raw is not None and self._raw[_OUTPUT] == output:
            return
        try:
            # In the background this stops corral until `fg`, as it would have stopped the command.
            termios.tcdrain(self.real)
            saved = self._saved or termios.tcgetattr(self.real)
            raw: Settings = [0, output, saved[2], 0, saved[4], saved[5], list(saved[_KEYS])]
            raw[_KEYS][termios.VMIN], raw[_KEYS][termios.VTIME] = 1, 0
            self._fetch_whole_lines()
            termios.tcsetattr(self.real, termios.TCSANOW, raw)
        except termios.error:
            return
        self._saved, self._raw, self._next_poll = saved, raw, 0.0

    def _fetch_whole_lines(self) -> None:
        """Take what was typed ahead now, since a Ctrl-D among it would turn into a NUL."""
        while not self.is_raw and len(self._to_command) < _CHUNK and libc.wait_for([self.real], timeout=0):
            line = _read_some(self.real, _CHUNK)
            self._to_command += line or self._untouched[_KEYS][termios.VEOF]
            if not line:
                break

    def restore(self) -> None:
        if self._saved is not None:
            with suppress(termios.error):
                termios.tcsetattr(self.real, termios.TCSANOW, self._saved)
            self._saved = self._raw = None

    def flush(self, linger: float = 0) -> None:
        """Show what the command has written. It returns even if background work keeps writing."""
        deadline = time.monotonic() + linger
        for _ in range(32):
            self._show_all()
            if not self._take_output() and not libc.wait_for([self.pty], timeout=deadline - time.monotonic()):
                break
        self._show_all()

    def _show_all(self) -> None:
        while self._to_user:
            libc.wait_for([], [self.real])
            self._show_output()

    def pause(self) -> None:
        self.flush()
        self.restore()
        reads_keys = not termios.tcgetattr(self.pty)[_LOCAL] & termios.ICANON
        self._to_user, self._after_question = self._display.around_question(reads_keys=reads_keys)
        self._show_all()
        self._paused = True

    def resume(self) -> None:
        self._paused = False
        # Restore the command's settings first, since its screen was drawn for them.
        self._follow_settings()
        self._to_user += self._after_question
        if self._display.needs_redrawing:
            # Programs ignore a SIGWINCH that changes nothing.
            rows, columns = termios.tcgetwinsize(self.pty)
            termios.tcsetwinsize(self.pty, (rows + 1, columns))
            time.sleep(3 * _POLL_SECONDS)
        self.resize()

    def close(self) -> None:
        self.restore()
        for fd in (self.real, self.pty, self.commands_end, self._probe):
            os.close(fd)

    def close_in_supervisor(self) -> None:
        os.close(self.real)
        os.close(self._probe)


def _read_some(fd: int, most: int) -> bytes:
    try:
        return os.read(fd, most)
    except OSError:
        return b""


def _write_some(fd: int, data: bytes) -> bytes:
    """Returns what is left to write."""
    try:
        return data[os.write(fd, data) :] if data else data
    except BlockingIOError:
        return data
    except OSError:
        return b""
