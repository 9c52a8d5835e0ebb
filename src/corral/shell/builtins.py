"""The builtins that change the shell's state, or run text as commands."""

import re
from collections.abc import Callable

from corral.base.text import quote
from corral.model.effects import known
from corral.shell import declarations, printing
from corral.shell.context import Context, Walker, origin
from corral.shell.expansion.expand import Expander
from corral.shell.machine import Argv
from corral.shell.parsing import syntax
from corral.shell.state import SET_LETTERS, SOURCED, UNTRACKED, Flow, State, either, joined
from corral.shell.unknown import NUL, masked, unknown, unmasked


def follows(argv: Argv) -> bool:
    """Whether this module handles the command. `printf` counts only where it sets a variable."""
    if argv[0] == "printf":
        return len(argv) > 1 and argv[1].startswith("-v")
    return argv[0] in _BUILTINS or argv[0] == "read"


def wrapped(argv: Argv) -> Argv:
    """The command that `command`, `builtin` or `exec` runs, if any."""
    if argv[0] not in ("command", "builtin", "exec"):
        return ()
    flags, words = _options(argv, "a" if argv[0] == "exec" else "")
    return () if argv[0] != "exec" and flags.keys() & {"v", "V"} else tuple(words)


def run(argv: Argv, expander: Expander, *, fresh_input: bool) -> Flow:
    """`fresh_input`: the command has redirections of its own, so nothing has read from its stdin yet."""
    if argv[0] == "read":
        return _read(argv, expander, fresh_input)
    if expander.context.output is not None and argv[0] in ("alias", "hash", "set", "shopt", "trap"):
        expander.context.output.add("" if argv[0] == "set" and argv[1:] else None)
    return _BUILTINS[argv[0]](argv, expander)


def _options(argv: Argv, valued: str = "") -> tuple[dict[str, str], list[str]]:
    """A builtin's options by letter, and its operands."""
    flags: dict[str, str] = {}
    words = list(argv[:0:-1])
    while words and words[-1].startswith("-") and words[-1] != "-":
        letters = words.pop()[1:]
        if letters == "-":
            break
        for at, letter in enumerate(letters):
            if letter in valued:
                flags[letter] = letters[at + 1 :] or (words.pop() if words else "")
                break
            flags[letter] = ""
    return flags, words[::-1]


def _eval(argv: Argv, expander: Expander) -> Flow:
    text = " ".join(argv[1 + (argv[1:2] == ("--",)) :])
    return expander.walk.text(text, [expander.state], expander.context.deeper())


def _source(argv: Argv, expander: Expander) -> Flow:
    walk, state, context = expander.walk, expander.state, expander.context
    _, words = _options(argv, "p")
    text = walk.machine.script(walk.command(argv, state, context), unmasked(words[0])) if words else None
    if text is None or context.is_in(f"source {words[0]}"):
        if context.output is not None:
            context.output.add(None)
        return either([state.with_option(SOURCED)])
    returns: list[State] = []
    inner = context.deeper().calling(f"source {words[0]}", state)._replace(returns=returns)
    start = state._replace(arguments=(state.arguments[0], *words[1:])) if words[1:] else state
    flow = joined([walk.text(masked(text), [start], inner), either(returns)])
    return flow.changed(lambda end: end._replace(arguments=state.arguments)) if words[1:] else flow


def _command(argv: Argv, expander: Expander) -> Flow:
    """`command -v`, and `command` or `builtin` with nothing to run."""
    state, context = expander.state, expander.context
    if context.output is not None:
        printed = expander.machine.output(
            expander.walk.command(("which", *_options(argv)[1]), state, context)
        )
        context.output.add(masked(printed) if printed and context.exact else None)
    return either([state])


def _exec(argv: Argv, expander: Expander) -> Flow:
    """With nothing to run, its redirections apply to the shell."""
    expander.context.process.stdin = expander.context.stdin
    return either([expander.state])


def _leave(argv: Argv, expander: Expander) -> Flow:
    """`exit`, `return`, `break` and `continue`."""
    state, context = expander.state, expander.context
    where = {"return": context.returns, "break": context.jumps, "continue": context.jumps}
    states = where.get(argv[0], context.process.exits)
    if states is None:
        return either([state])
    states.append(state)
    # `break 2` lands further out, and `exit 1 2` is an error. Following the next command too covers both.
    unusual = len(argv) > 2 or (argv[0] in ("break", "continue") and len(argv) > 1)
    return either([state] if unusual else [])


def _trap(argv: Argv, expander: Expander) -> Flow:
    flags, words = _options(argv)
    if not flags and len(words) > 1 and words[0] not in ("", "-"):
        # It is read when the shell ends, by which time its variables have their values.
        expander.context.process.traps.append(words[0])
        if any(signal.upper() in ("DEBUG", "RETURN") for signal in words[1:]):
            after = expander.walk.text(words[0], [expander.state], expander.context.deeper().maybe()).all()
            if after != [expander.state]:
                return either([expander.state.with_option(UNTRACKED)._replace(cwd=None)])
    return either([expander.state])


def _alias(argv: Argv, expander: Expander) -> Flow:
    """Also `hash -p PROGRAM NAME`, which has the same effect."""
    flags, words = _options(argv, "p" if argv[0] == "hash" else "")
    if argv[0] == "hash":
        defined = {name: quote(flags["p"]) for name in words if "p" in flags}
    else:
        defined = dict(word.split("=", 1) for word in words if "=" in word)
    state = expander.state
    expander.machine.budget.spend(len(state.aliases) // 20)
    if not expander.machine.one_shot:
        for text in defined.values():
            expander.walk.text(text, [state], expander.context.deeper().maybe())
    aliases = {name: (*state.aliases.get(name, ())[-3:], text) for name, text in defined.items()}
    return either([state._replace(aliases={**state.aliases, **aliases})])


def _set(argv: Argv, expander: Expander) -> Flow:
    state = expander.state
    words = list(argv[1:])
    replaces = False
    while words and words[0].startswith(("-", "+")) and not replaces:
        word = words.pop(0)
        replaces = word in ("-", "--")
        for letter in word[1:]:
            option = words.pop(0) if letter == "o" and words else SET_LETTERS.get(letter)
            if option:
                state = state.with_option(option, word[0] == "-")
    if words or replaces:
        state = state._replace(arguments=(state.arguments[0], *words))
    return either([state])


def _shopt(argv: Argv, expander: Expander) -> Flow:
    flags, options = _options(argv)
    state = expander.state
    for option in options[:100] if "s" in flags or "u" in flags else ():
        state = state.with_option(option, "s" in flags)
    return either([state])


def _shift(argv: Argv, expander: Expander) -> Flow:
    state = expander.state
    name, *arguments = state.arguments
    count = expander.number(argv[1]) if argv[1:] else 1
    if count is None or count < 0 or not all(map(known, arguments[:count])):
        return either([state._replace(arguments=(name, unknown("$@")))])
    if count > len(arguments):
        return Flow([], [state])
    return Flow([state._replace(arguments=(name, *arguments[count:]))], [])


def _let(argv: Argv, expander: Expander) -> Flow:
    for expression in argv[1:]:
        expander.number(expression)
    return either([expander.state])


def _store(names: list[str], value: str, expander: Expander) -> Flow:
    for name in names:
        expander.run_hidden(name)
        if not known(name):
            expander.state = expander.state.with_option(UNTRACKED)
        expander.assign(name.partition("[")[0], unknown(f"${name}") if "[" in name else value)
    return either([expander.state])


def _printf(argv: Argv, expander: Expander) -> Flow:
    flags, words = _options(argv, "v")
    text = printing.printf(words)
    return _store([flags["v"]], unknown(f"${flags['v']}") if text is None else text, expander)


def _getopts(argv: Argv, expander: Expander) -> Flow:
    return _store(list(argv[2:3]), unknown("$(getopts)"), expander)


def _mapfile(argv: Argv, expander: Expander) -> Flow:
    flags, words = _options(argv, "dnOsuCc")
    if "C" in flags:
        expander.walk.text(
            f"{flags['C']} {unknown('$@')}", [expander.state], expander.context.deeper().maybe()
        )
    name = words[0] if words else "MAPFILE"
    lines = _lines(flags, expander.context) if set(flags) <= set("td") and "t" in flags else None
    if lines is None or not name.isidentifier():
        return _store([name], _unread(name, expander.context), expander)
    expander.assign(name, {str(at): line for at, line in enumerate(lines)})
    return either([expander.state])


def _read(argv: Argv, expander: Expander, fresh_input: bool) -> Flow:
    expander.walk.pauses += not expander.context.stdin.is_endless()
    flags, names = _options(argv, "adinNptu")
    lines = _lines(flags, expander.context) if fresh_input else None
    values = _fields(lines[0], flags, names, expander) if lines else None
    if values is None:
        names = [flags["a"]] if "a" in flags else names or ["REPLY"]
        return _store(names, _unread(" ".join(names), expander.context), expander)
    for name, value in values.items():
        expander.assign(name, value)
    return either([expander.state])


def _unread(name: str, context: Context) -> str:
    text, _, producers = context.stdin
    if text is not None and re.fullmatch("\0[^\0]*\0\n?", text):
        return masked(text.rstrip("\n"))
    return origin(producers) if producers else unknown(f"${name}")


def _lines(flags: dict[str, str], context: Context) -> list[str] | None:
    text = context.stdin.text
    if not text or not known(text):
        return None
    delimiter = flags.get("d", "\n")[:1] or NUL
    return text.removesuffix(delimiter).split(delimiter)


def _fields(line: str, flags: dict[str, str], names: list[str], expander: Expander) -> dict[str, str] | None:
    """What `read` gives each name, in the plain cases."""
    separators = expander.separators()
    plain = set(flags) <= set("rd") and all(map(str.isidentifier, names)) and known(separators)
    if not plain or ("\\" in line and "r" not in flags):
        return None
    if not names or not separators:
        return dict.fromkeys(names, "") | {names[0] if names else "REPLY": line}
    blanks = "".join(char for char in separators if char in " \t\n")
    if blanks not in ("", separators) or (not blanks and line.endswith(tuple(separators))):
        return None
    between = f"[{re.escape(separators)}]{'+' if blanks else ''}"
    values = (
        re.split(between, line.strip(blanks), maxsplit=len(names) - 1) if names[1:] else [line.strip(blanks)]
    )
    return dict.fromkeys(names, "") | dict(zip(names, values, strict=False))


def lines_read(
    walk: Walker, loop: syntax.While, states: list[State], context: Context
) -> list[dict[str, str]] | None:
    """For `while read name` on known text: the variables of each turn."""
    node = loop.condition
    if isinstance(node, syntax.Sequence) and len(node.items) == 1:
        node = node.items[0]
    if not isinstance(node, syntax.Simple) or not node.words or node.redirects or context.stdin.text is None:
        return None
    if syntax.bare(node.words[0]) != "read" or len(states) > 1 or "read" in states[0].functions:
        return None
    expander = Expander(walk, states[0], context)
    argv = tuple(field for word in node.words for field in expander.fields(word))
    for assignment in node.assignments:
        expander.perform(assignment)
    flags, names = _options(argv, "adinNptu")
    lines = _lines(flags, context) or []
    walk.machine.budget.spend(5 * len(lines))
    turns = [turn for line in lines if (turn := _fields(line, flags, names, expander))]
    return turns if turns and len(turns) == len(lines) else None


_BUILTINS: dict[str, Callable[[Argv, Expander], Flow]] = {
    ".": _source,
    "alias": _alias,
    "break": _leave,
    "builtin": _command,
    "command": _command,
    "continue": _leave,
    "eval": _eval,
    "exec": _exec,
    "exit": _leave,
    "getopts": _getopts,
    "hash": _alias,
    "let": _let,
    "mapfile": _mapfile,
    "printf": _printf,
    "readarray": _mapfile,
    "return": _leave,
    "set": _set,
    "shift": _shift,
    "shopt": _shopt,
    "source": _source,
    "trap": _trap,
    "unset": declarations.unset,
    **dict.fromkeys(declarations.BUILTINS, declarations.declare),
}
