"""Redirections: which files a command's shell opens, and where its input and output then are."""

from corral.shell.context import Capture
from corral.shell.expansion.expand import Expander
from corral.shell.machine import Argv, Input
from corral.shell.parsing.syntax import Redirect
from corral.shell.unknown import unknown, unmasked

_HARMLESS = ("/dev/null", "/dev/stdout", "/dev/stderr")


class Redirection:
    """Applies a command's redirections in order. `context` is the one to run the command in."""

    def __init__(self, redirects: list[Redirect], argv: Argv, expander: Expander) -> None:
        self.context = expander.context
        # If a file cannot be opened, the command does not run at all.
        self.may_fail = False
        self._expander = expander
        self._command = expander.walk.command(argv, expander.state, expander.context)
        self._saving: tuple[str, Capture, bool] | None = None
        for redirect in redirects:
            self._apply(redirect)

    def close(self) -> None:
        if self._saving:
            word, capture, appends = self._saving
            self._expander.machine.save(
                self._command._replace(stdin=self.context.stdin),
                word,
                unmasked(capture.text_or_origin()),
                appends=appends,
            )

    def _apply(self, redirect: Redirect) -> None:
        operator = redirect.operator
        descriptor = redirect.descriptor or ("0" if operator[0] == "<" else "1")
        if descriptor.startswith("{"):
            self._expander.assign(descriptor[1:-1], unknown(f"$(({descriptor[1:-1]}))"))
        if operator.startswith("<<"):
            text = self._expander.string(redirect.word) + "\n" * (operator == "<<<")
            self._read(descriptor, unmasked(text), None)
            return
        # More than one word is an error to bash, but other shells open the glob itself or each match.
        for word in map(unmasked, self._expander.fields(redirect.word)):
            if operator in ("<&", ">&") and (operator == "<&" or _is_descriptor(word)):
                self._duplicate(descriptor, word)
            else:
                self._open(descriptor, "&>" if operator == ">&" else operator, word)

    def _duplicate(self, descriptor: str, word: str) -> None:
        if descriptor == word:
            return
        self.may_fail |= word not in ("1", "2")
        self._read(descriptor, unmasked(unknown(f"<&{word}")), None)
        if descriptor == "1":
            self.context = self.context._replace(output=None)
        elif word == "1" and descriptor != "2" and self.context.output is not None:
            self.context.output.add(None)

    def _open(self, descriptor: str, operator: str, word: str) -> None:
        machine = self._expander.machine
        machine.budget.spend(100)
        machine.redirect(self._command, operator, word)
        self.may_fail |= word not in _HARMLESS or (operator == "<" and descriptor != "0")
        if operator[0] == "<" and word != "/dev/stdin":
            self._read(
                descriptor, machine.script(self._command, word) if word.startswith("/dev/fd/") else None, word
            )
        elif descriptor == "1" and word != "/dev/stdout":
            self._saving = (
                None if word in _HARMLESS else (word, Capture(self.context.stdin.producers), ">>" in operator)
            )
            self.context = self.context._replace(output=self._saving and self._saving[1], exact=True)

    def _read(self, descriptor: str, text: str | None, file: str | None) -> None:
        if descriptor == "0":
            self.context = self.context._replace(stdin=Input(text, file if text is None else None))


def _is_descriptor(word: str) -> bool:
    return word == "-" or word.rstrip("-").isdigit() or word.startswith("\0$((")
