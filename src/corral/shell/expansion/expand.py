"""Turn words into arguments as bash does: braces, tilde, variables, substitutions, splitting, globs."""

import pwd
import re

from corral.model.effects import known
from corral.shell.context import Context, Walker
from corral.shell.expansion import arithmetic, braces, globs, parameters
from corral.shell.expansion.parameters import BREAK, EXPANDED, QUOTED, WRITTEN, Piece
from corral.shell.expansion.patterns import escaped
from corral.shell.limits import MAX_BYTES
from corral.shell.parsing import scanner
from corral.shell.parsing.syntax import (
    Arithmetic,
    Array,
    Assignment,
    Parameter,
    Part,
    Substitution,
    Text,
    Word,
)
from corral.shell.state import SOURCED, UNTRACKED, State, Value
from corral.shell.unknown import masked, unknown

_ACTIVE = frozenset("*?[{~(")
_BLANKS = " \t\n"
# bash gives these their values, whatever the environment holds.
_DYNAMIC = frozenset(
    "? - ! $ _ DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID FUNCNAME GROUPS HOSTNAME HOSTTYPE LINENO MACHTYPE "
    "OPTARG OPTIND OSTYPE PIPESTATUS PPID RANDOM REPLY SECONDS SRANDOM UID".split()
)


class Expander:
    """Expands the words of one command. `state` follows what they assign on the way."""

    def __init__(self, walk: Walker, state: State, context: Context) -> None:
        self.walk = walk
        self.machine = walk.machine
        self.state = state
        self.context = context

    def fields(self, word: Word) -> list[str]:
        """The arguments that a word becomes."""
        first = word[0]
        if len(word) == 1 and type(first) is Text and (first.quoted or _ACTIVE.isdisjoint(first.source)):
            return [first.source]
        words = [word]
        if any(type(part) is Text and not part.quoted and "{" in part.source for part in word):
            words = braces.expand(word, self.machine.budget)
        return [
            path for each in words for field in self._split(self.pieces(each)) for path in self._paths(field)
        ]

    def string(self, word: Word, *, assigned: bool = False) -> str:
        """A word that is neither split nor a glob."""
        return "".join(" " if kind == BREAK else text for text, kind in self.pieces(word, assigned=assigned))

    def pattern(self, word: Word) -> str:
        return _glob(self.pieces(word))

    def pieces(self, word: Word, *, tilde: bool = True, assigned: bool = False) -> list[Piece]:
        pieces: list[Piece] = []
        size = 0
        for at, part in enumerate(word):
            if type(part) is not Text:
                found = self._expanded(part)
                size += sum(len(text) + 20 for text, _ in found)
                pieces += found if size <= MAX_BYTES else [(unknown(part.source), QUOTED)]
            elif tilde and not part.quoted and "~" in part.source:
                pieces += self._tildes(word, at, assigned)
            else:
                pieces.append((part.source, QUOTED if part.quoted else WRITTEN))
        self.machine.budget.spend(2 * len(word) + min(size, MAX_BYTES) // 20)
        return pieces

    def variable(self, name: str) -> Value:
        state = self.state
        if name.isdigit() or name == "#":
            # An unknown argument may be any number of them.
            arguments = state.arguments
            place = len(arguments) if name == "#" else int(name[:9])
            if not all(map(known, arguments[1:place])):
                return unknown(f"${name}")
            return str(place - 1) if name == "#" else arguments[place] if place < len(arguments) else None
        if UNTRACKED in state.options:
            return unknown(f"${name}")
        if name in state.variables:
            return state.variables[name]
        if name == "PWD":
            return state.cwd or unknown("$PWD")
        if name in ("BASH", "IFS"):
            return "/bin/bash" if name == "BASH" else _BLANKS
        if name not in _DYNAMIC and name in self.walk.inherited:
            return masked(self.walk.inherited[name])
        if name == "SHELL":
            return "/bin/bash"
        if name in _DYNAMIC or name.startswith("BASH") or SOURCED in state.options:
            return unknown(f"${name}")
        return None

    def missing(self, name: str) -> str:
        """The value of an unset variable: empty if the script unset it, otherwise unknown."""
        if name in self.state.variables or name.isdigit():
            return ""
        value = unknown(f"${name}")
        self.walk.never_set.add(value)
        return value

    def scalar(self, name: str) -> str | None:
        value = self.variable(name)
        return value.get("0") if isinstance(value, dict) else value

    def separators(self) -> str:
        value = self.scalar("IFS")
        return _BLANKS if value is None else value

    def assign(self, name: str, value: Value) -> None:
        self.machine.budget.spend(2 + len(self.state.variables) // 20)
        if name in self.state.altered and isinstance(value, str):
            self.number(value)
        if name in ("PS4", "PROMPT_COMMAND") and isinstance(value, str):
            self.run_hidden(value if name == "PS4" else f"$({value}\n)")
        self.state = self.state.setting(name, value)
        if "allexport" in self.state.options:
            self.export(name)

    def export(self, name: str) -> None:
        self.state = self.state._replace(exported=self.state.exported | {name})

    def perform(self, assignment: Assignment) -> None:
        name, word = assignment.name, assignment.value
        old = self.variable(name)
        table = {"0": old} if isinstance(old, str) else dict(old or {})
        if len(word) == 1 and isinstance(word[0], Array):
            self.assign(name, self._array(word[0], table if assignment.appends else {}))
            return
        text = self.string(word, assigned=True)
        key = "0" if assignment.index is None else self._key(self.string(assignment.index))
        table[key] = table.get(key, "") + text if assignment.appends else text
        if len(table[key]) > MAX_BYTES or not known(key):
            table = {"0": unknown(f"${name}")}
        self.machine.budget.spend(len(table) // 10)
        self.assign(name, table["0"] if list(table) == ["0"] else _in_order(table))

    def number(self, expression: str) -> int | None:
        return arithmetic.evaluate(expression, self)

    def run_hidden(self, text: str) -> None:
        """Follow the substitutions in a value that bash expands a second time."""
        if "$(" in text or "`" in text:
            context = self.context.deeper()._replace(certain=False)
            word = scanner.parse_document(text, self.machine.budget, context.depth)
            Expander(self.walk, self.state, context).string(word)

    def _key(self, index: str) -> str:
        number = self.number(index)
        if number is not None and number >= 0:
            return str(number)
        return index if index.isidentifier() and self.variable(index) is None else unknown(index)

    def _array(self, array: Array, table: dict[str, str]) -> dict[str, str]:
        place = 1 + max((int(key) for key in table if key.isdigit()), default=-1)
        for word in array.words:
            keyed = word[0].source.startswith("[") and not word[0].quoted
            for text in [self.string(word)] if keyed else self.fields(word):
                index, equals, value = text[1:].partition("]=")
                key = self._key(index) if keyed and equals else str(place)
                table[key] = text if not (keyed and equals) else value if known(key) else key
                place = int(key) + 1 if key.isdigit() else place
        self.machine.budget.spend(len(table))
        return _in_order(table)

    def _expanded(self, part: Part) -> list[Piece]:
        kind = QUOTED if part.quoted else EXPANDED
        if isinstance(part, Parameter):
            if part.operator or part.operand or part.prefix or part.index is not None or part.name in "@*":
                return parameters.pieces(part, self)
            value = self.scalar(part.name)
            return [(self.missing(part.name) if value is None else value, kind)]
        if isinstance(part, Substitution):
            return [
                (self.walk.substitute(part, self.state, self.context), kind if part.kind == "$" else QUOTED)
            ]
        if isinstance(part, Arithmetic):
            number = self.number("".join(text for text, _ in self.pieces(part.expression, tilde=False)))
            return [(unknown(part.source) if number is None else str(number), kind)]
        if isinstance(part, Array):
            return [(f"({' '.join(self._array(part, {}).values())})", QUOTED)]
        return [(part.source, kind)]

    def _tildes(self, word: Word, at: int, assigned: bool) -> list[Piece]:
        """A tilde counts at the start, and after `=` or `:` in what looks like an assignment."""
        text = word[at].source
        named = None if word[0].quoted else re.match(r"[A-Za-z_]\w*\+?=", word[0].source)
        starts = {0, named.end() if named and not assigned else 0} if at == 0 else set()
        pieces: list[Piece] = []
        done = 0
        for found in re.finditer(r"~[^/:]*", text):
            self.machine.budget.spend(5)
            starts_here = found.start() in starts or ((assigned or named) and text[found.start() - 1] == ":")
            ends_here = found.end() < len(text) or at == len(word) - 1
            home = self._home(found[0][1:]) if starts_here and ends_here else None
            if home is not None:
                pieces += [(text[done : found.start()], WRITTEN), (home, QUOTED)]
                done = found.end()
        return [*pieces, (text[done:], WRITTEN)]

    def _home(self, user: str) -> str | None:
        name = {"": "HOME", "+": "PWD", "-": "OLDPWD"}.get(user)
        if name:
            return self.scalar(name) or unknown(f"~{user}")
        if user.lstrip("+-").isdigit() or not known(user):
            return unknown(f"~{user}")
        self.machine.budget.spend(100)
        try:
            return pwd.getpwnam(user).pw_dir
        except (KeyError, ValueError):
            return None

    def _split(self, pieces: list[Piece]) -> list[list[Piece]]:
        fields: list[list[Piece]] = [[]]
        after_blank = False
        for text, kind in pieces:
            if kind == BREAK:
                fields.append([])
                continue
            for at, piece in enumerate(self._cut(text) if kind == EXPANDED else [text]):
                if at % 2 == 0:
                    if piece or kind == QUOTED:
                        fields[-1].append((piece, kind))
                        after_blank = False
                    continue
                # Blanks around another separator are part of it. Two others in a row leave an empty field.
                blank = piece in _BLANKS
                if not (blank or fields[-1] or after_blank):
                    fields[-1].append(("", QUOTED))
                after_blank = blank and (after_blank or bool(fields[-1]))
                fields.append([])
        return [field for field in fields if field]

    def _cut(self, text: str) -> list[str]:
        """Text at even indexes, and the separators between at odd ones."""
        separators = self.separators()
        if not known(separators):
            return [unknown("$IFS") + text]
        if not any(char in text for char in separators[:100]):
            return [text]
        self.machine.budget.spend(len(text))
        return re.split(f"([{re.escape(separators[:100])}])", text)

    def _paths(self, field: list[Piece]) -> list[str]:
        text = "".join(text for text, _ in field)
        self.machine.budget.spend(3)
        if not known(text):
            return [_wildcards_unknown(field)]
        wild = any(kind != QUOTED and any(char in piece for char in "*?[(") for piece, kind in field)
        if not wild or "noglob" in self.state.options or text in ("[", "("):
            return [text]
        return globs.expand(_glob(field), text, self.state, self.machine)


def _glob(pieces: list[Piece]) -> str:
    return "".join(escaped(text) if kind == QUOTED else text for text, kind in pieces)


def _in_order(table: dict[str, str]) -> dict[str, str]:
    return dict(sorted(table.items(), key=lambda item: int(item[0]) if item[0].isdigit() else -1))


def _wildcards_unknown(field: list[Piece]) -> str:
    """A glob with an unknown part cannot be expanded, so what its wildcards match is unknown too."""
    wildcard = r"[*?]+|\[[^\[\]\0]+\]"
    return "".join(
        text if kind == QUOTED else re.sub(wildcard, lambda wild: unknown(wild[0]), text)
        for text, kind in field
    )
