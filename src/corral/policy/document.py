"""YAML as nodes that know their line, so that every complaint can name it.

Scalars stay text until a key says what they are: `guard: off` and `network: none` mean what they
say, and a folder may be called `no` or `1.10`.
"""

import difflib
from collections.abc import Callable, Collection, Iterator
from typing import NoReturn, TypeVar

import yaml

from corral.base import pasted
from corral.base.errors import PolicyError

T = TypeVar("T")

# Aliases can make a small file stand for a huge one.
MAX_VALUES = 50_000
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_QUOTE_IT = 'Put a value that starts with *, >, & or @ in quotes: "*.pem", ">10".'
_SYNTAX_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "'`'": "Remove the ``` lines.",
    "alias": _QUOTE_IT,
    "block scalar": _QUOTE_IT,
    "cannot start any token": _QUOTE_IT,
    "single document": "Remove the second `---`.",
}


class _File:
    def __init__(self, name: str) -> None:
        self.name = name
        self.values_read = 0


class Value:
    """One value of a document; `key` is its dotted name."""

    def __init__(self, node: yaml.Node, key: str, file: _File) -> None:
        self._node, self._file = node, file
        self.key = key
        self.line: int = node.start_mark.line + 1
        file.values_read += 1
        if file.values_read > MAX_VALUES:
            self.fail(f"more than {MAX_VALUES:,} values, counting aliases", "Make the policy smaller.")
        if not node.tag.startswith("tag:yaml.org,2002:") or "python/" in node.tag:
            self.fail(
                f"the YAML tag {node.tag} means nothing here", "Put a value that starts with ! in quotes."
            )

    def fail(self, problem: str, hint: str = "") -> NoReturn:
        where = f"{self._file.name}:{self.line}: "
        raise PolicyError(f"{where}{self.key}: {problem}" if self.key else where + problem, hint)

    @property
    def is_empty(self) -> bool:
        return self._node.tag == _NULL and self._node.value != "~"

    @property
    def is_map(self) -> bool:
        return isinstance(self._node, yaml.MappingNode)

    @property
    def is_list(self) -> bool:
        return isinstance(self._node, yaml.SequenceNode)

    @property
    def is_unquoted(self) -> bool:
        return isinstance(self._node, yaml.ScalarNode) and not self._node.style

    def _expected(self, what: str, hint: str = "") -> NoReturn:
        found = "a map" if self.is_map else "a list" if self.is_list else repr(self._node.value[:60])
        self.fail(f"expected {what}, found {found}", hint)

    def fields(self, valid: Collection[str] | None = None) -> dict[str, "Value"]:
        """The entries of a map that have a value. A key outside `valid` is an error."""
        if not self.is_map:
            self._expected("keys and values", "Write `key: value`, with a space after the colon.")
        merged: dict[str, Value] = {}
        own: dict[str, Value] = {}
        for key_node, value_node in self._node.value:
            key = Value(key_node, self.key, self._file)
            if key_node.tag == _MERGE:
                for parent in Value(value_node, self.key, self._file).items():
                    merged = parent.fields(valid) | merged
                continue
            if key.is_unquoted and key_node.value[:1].isspace():
                key.fail(f"indented with a {pasted.name(key_node.value[0])}", "Indent with plain spaces.")
            name = key.text() if valid is None else key.choice(valid, "key", exact=True)
            if name in own:
                key.fail(f"{name} is set twice", f"Join it with the one at line {own[name].line}.")
            own[name] = Value(value_node, f"{self.key}.{name}".lstrip("."), self._file)
        return {name: value for name, value in (merged | own).items() if not value.is_empty}

    def items(self) -> Iterator["Value"]:
        """The entries of a list. One value stands for a list of one."""
        if self.is_list:
            items = (Value(node, self.key, self._file) for node in self._node.value)
            yield from (item for item in items if not item.is_empty)
        elif self.is_unquoted and (", " in self.text() or self.text().startswith("-")):
            self._expected("a list", "Write [a, b], or one `- a` a line. Put a single name in quotes.")
        else:
            yield self

    def each(self, read: Callable[["Value"], T]) -> tuple[T, ...]:
        return tuple(read(item) for item in self.items())

    def text(self) -> str:
        """Text that is compared with something, so a character that does not show would disable it."""
        text, start, end = self.prose(), self._node.start_mark, self._node.end_mark
        # One that is written as an escape is meant.
        if (char := pasted.invisible(text)) and char in (start.buffer or "")[start.pointer : end.pointer]:
            self.fail(
                f"{text!r} holds an invisible {pasted.name(char)}, as pasted text does",
                f'Type that part again. If it is meant, write it as "\\u{ord(char):04x}" in double quotes.',
            )
        return text

    def prose(self) -> str:
        if self.is_map or self.is_list:
            self._expected("text", "Put text that holds a colon or brackets in quotes.")
        text: str = self._node.value.strip()
        if not text or "\0" in text or any("\ud800" <= char <= "\udfff" for char in text):
            self._expected("text")
        if self.is_unquoted and text[0] in "\u201c\u201d\u2018\u2019":
            self.fail(f"{text} has typographic quotes", 'Use plain ones: "...".')
        return text

    def choice(self, valid: Collection[str], noun: str = "value", *, exact: bool = False) -> str:
        text = self.text() if exact else self.text().lower()
        if text not in valid:
            self._unknown(noun, text, valid)
        return text

    def _unknown(self, noun: str, text: str, valid: Collection[str]) -> NoReturn:
        nearest = difflib.get_close_matches(text.lower()[:60], list(valid), n=1, cutoff=0)[0]
        self.fail(f"unknown {noun} {text[:60]!r}", f"Did you mean {nearest}? Valid here: {', '.join(valid)}.")

    def flag(self) -> bool:
        if self.text().lower() not in _TRUTH:
            self._expected("true or false")
        return _TRUTH[self.text().lower()]

    def number(self, least: int = 1) -> int:
        digits = self.text().replace("_", "").removesuffix(".0")
        if not (digits.isascii() and digits.isdigit() and len(digits) < 10 and int(digits) >= least):
            self._expected(f"a whole number from {least} to 999999999")
        return int(digits)

    def size(self) -> int:
        text = self.text().lower().removesuffix("b")
        amount = text.rstrip("kmgti")
        try:
            length = int(float(amount) * _UNITS[text[len(amount) :]])
        except (ValueError, KeyError, OverflowError):
            length = 0
        if not 0 < length < 2**63:
            self._expected("a size such as 500MB or 2GiB")
        return length


def parse(data: bytes, name: str) -> Value | None:
    """The top of a document, or None if it is empty."""
    try:
        node = yaml.compose(data, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        cause = ", ".join(filter(None, [error.context, error.problem]))
        # An unclosed quote or bracket is noticed later than it was opened.
        unclosed = any(word in (error.context or "") for word in ("quoted", "flow", "simple key"))
        mark = error.context_mark if unclosed else error.problem_mark
        hint = next((hint for sign, hint in _SYNTAX_HINTS.items() if sign in cause), "")
        line = mark.line + 1 if mark else 1
        if not hint and "\xa0".encode() in data:
            hint = "The file holds a no-break space, as pasted text does; type a plain one."
        hint = hint or "Check the indentation, quotes and brackets there."
        raise PolicyError(f"{name}:{line}: not valid YAML: {cause}", hint) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise PolicyError(f"{name}:{line}: not readable text: {error.reason}", "Save it as UTF-8.") from None
    except (ValueError, OverflowError) as error:
        raise PolicyError(f"{name}:1: not valid YAML: {error}", "Check its backslash escapes.") from None
    value = None if node is None else Value(node, "", _File(name))
    return None if value is None or value.is_empty else value
