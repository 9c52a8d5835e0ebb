"""`declare`, `local`, `export`, `readonly` and `unset`."""

import re

from corral.model.effects import known
from corral.shell import functions
from corral.shell.expansion.expand import Expander
from corral.shell.machine import Argv
from corral.shell.parsing.syntax import Array, Assignment, Text, Word
from corral.shell.state import SOURCED, UNTRACKED, Flow, State, either
from corral.shell.unknown import unknown

BUILTINS = frozenset(["declare", "typeset", "local", "export", "readonly"])
_ASSIGNMENT = r"([A-Za-z_]\w*)(\[.*?\])?(\+?)="


def expand(words: list[Word], expander: Expander) -> tuple[Argv, list[Assignment]]:
    """The arguments, and the arrays that they assign. An assignment among them is not split."""
    argv: list[str] = []
    arrays = []
    for word in words:
        unquoted = isinstance(word[0], Text) and not word[0].quoted
        head = re.match(_ASSIGNMENT, word[0].source) if unquoted else None
        if head and len(word) == 2 and isinstance(word[1], Array):
            arrays.append(Assignment(head[1], None, bool(head[3]), word[1:]))
            argv.append(head[1])
        elif head and "{" not in word[0].source:
            argv.append(expander.string(word))
        else:
            argv += expander.fields(word)
    return tuple(argv), arrays


def fill(arrays: list[Assignment], flow: Flow, outer: Expander) -> Flow:
    def change(state: State) -> State:
        expander = Expander(outer.walk, state, outer.context)
        for array in arrays:
            expander.perform(array)
        return expander.state

    return flow.changed(change)


def declare(argv: Argv, expander: Expander) -> Flow:
    builtin, context = argv[0], expander.context
    flags = "".join(word[1:] for word in argv[1:] if word.startswith("-"))
    names = [word for word in argv[1:] if not word.startswith(("-", "+"))]
    if context.output is not None and (not names or set(flags) & set("pfF")):
        context.output.add(None)
    if "f" in flags:
        # A function that is exported or printed is about to run in some other shell.
        for name in names or list(expander.state.functions):
            functions.call_unseen(expander.walk, name, expander.state, context)
        return either([expander.state])
    if builtin == "local" and context.returns is None:
        return Flow([], [expander.state])
    is_local = context.returns is not None and builtin not in ("export", "readonly") and "g" not in flags
    for word in names:
        name = _declare_one(word, is_local, flags, expander)
        state = expander.state
        if not name or ("n" in flags and builtin != "export") or ("g" in flags and name in state.hidden):
            expander.state = state.with_option(UNTRACKED if known(word) else SOURCED)
        elif builtin == "readonly" or set(flags) & set("rilu"):
            expander.state = state._replace(altered=state.altered | {name})
        if name and (builtin == "export" or "x" in flags):
            expander.export(name)
    plain = (
        not flags and not expander.state.altered and all(word.split("=")[0].isidentifier() for word in argv)
    )
    return Flow([expander.state], [] if plain else [expander.state])


def _declare_one(word: str, is_local: bool, flags: str, expander: Expander) -> str:
    """Returns the name, if it is a plain one."""
    head = re.match(_ASSIGNMENT, word)
    name = head[1] if head else word
    value = word[head.end() :] if head else None
    expander.run_hidden(word if "[" in word.partition("=")[0] or (value or "").startswith("(") else "")
    if not name.isidentifier():
        return ""
    old = expander.variable(name)
    if is_local and name not in expander.state.hidden:
        hidden = unknown(f"${name}") if old is None else old
        expander.state = expander.state._replace(hidden={**expander.state.hidden, name: hidden})
        expander.assign(name, None)
    if head and value is not None:
        if "i" in flags:
            expander.number(value)
        plain = not (head[2] or set(flags) & set("ilu") or (value.startswith("(") and set(flags) & set("aA")))
        text = Text(value if plain else unknown(f"${name}"), True)
        index = (Text(unknown(name), True),) if head[2] else None
        expander.perform(Assignment(name, index, bool(head[3]), (text,)))
    return name


def unset(argv: Argv, expander: Expander) -> Flow:
    for name in (word for word in argv[1:] if not word.startswith("-")):
        expander.run_hidden(name)
        state = expander.state
        if name in state.functions and "-v" not in argv:
            bodies = (None,) if "-f" in argv else (None, *state.functions[name])
            expander.state = state._replace(functions={**state.functions, name: bodies})
        if not known(name):
            expander.state = state.with_option(UNTRACKED)
        elif "-f" not in argv:
            # Unsetting one element, or a caller's local, leaves a value behind.
            plain = name.isidentifier() and expander.context.returns is None
            expander.assign(name.partition("[")[0], None if plain else unknown(f"${name}"))
    return either([expander.state])
