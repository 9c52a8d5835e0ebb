"""Gives a question a clean screen, whatever the command has drawn, and the command its screen back."""

import re

_TO_ALTERNATE, _TO_MAIN = b"\x1b[?1049h", b"\x1b[?1049l"
_ERASE = b"\x1b[2J"
# Ends a half-written escape sequence, and undoes hidden text and other character sets.
_PLAIN_TEXT = b"\x18\x1b[0m\x1b(B\x0f"
_LONGEST_DRAWING = 1 << 20
# What draws nothing and must not happen twice: queries, whose answers would arrive as keys,
# settings that go on a stack, clipboard and title strings, and the bell.
_NOT_REPEATED = rb"(?s)\x1b\[[0-?]*[ -/]*[cnpqt]|\x1b\[[<>?][0-9;]*u|\x1b[\]P_].*?(?:\x07|\x1b\\)|\x07"


class Display:
    def __init__(self) -> None:
        self._saw_escape = self._on_alternate = False
        self._tail = b""
        # What the alternate screen got since it was last blank. None once that is too much to keep.
        self._drawing: bytearray | None = bytearray()

    def notice(self, output: bytes) -> None:
        data = self._tail + output
        self._tail = data[1 - len(_TO_MAIN) :]
        self._saw_escape |= b"\x1b" in data or b"\x0e" in data
        entered, left = data.rfind(_TO_ALTERNATE), data.rfind(_TO_MAIN)
        if entered != left:
            self._on_alternate = entered > left
        if not self._on_alternate:
            return
        if entered >= 0:
            self._drawing = bytearray(data[entered + len(_TO_ALTERNATE) :])
        elif self._drawing is None and _ERASE in data:
            self._drawing = bytearray(data[data.rfind(_ERASE) :])
        elif self._drawing is not None:
            self._drawing += output
            if len(self._drawing) > _LONGEST_DRAWING:
                self._drawing = None

    @property
    def needs_redrawing(self) -> bool:
        """Whether only the program itself can bring its screen back."""
        return self._on_alternate and self._drawing is None

    def around_question(self, *, reads_keys: bool) -> tuple[bytes, bytes]:
        """What to write before a question and after it.

        A program that reads single keys and draws in place counts on its cursor and its lines
        staying put, so the question goes to whichever screen it does not use.
        """
        if not self._saw_escape:
            return b"", b""
        if self._on_alternate:
            # A terminal clears the alternate screen on the way back to it.
            return _PLAIN_TEXT + _TO_MAIN, _TO_ALTERNATE + re.sub(_NOT_REPEATED, b"", self._drawing or b"")
        if reads_keys:
            return _PLAIN_TEXT + _TO_ALTERNATE + b"\x1b[H" + _ERASE, _TO_MAIN
        return _PLAIN_TEXT, b""
