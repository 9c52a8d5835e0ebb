"""Shells, and other programs that hand text to one."""

from collections.abc import Iterator, Sequence

from corral import rules
from corral.model.effects import Effect, known
from corral.rules import options, registry, supplied
from corral.rules.call import Call
from corral.rules.wrappers import running, unlisted
from corral.shell.machine import NO_INPUT
from corral.shell.state import SET_LETTERS

_VALUED = ("--rcfile", "--init-file")


def shell(call: Call) -> Iterator[Effect]:
    letters, names, operands = _read(call.args)
    if "n" in letters or names & {"--help", "--version", "noexec"}:
        return
    settings = frozenset(names | {name for letter, name in SET_LETTERS.items() if letter in letters})
    if start_file := call.env.get("BASH_ENV"):
        yield from rules.of_text(f'. "{start_file}"', call._replace(env={**call.env, "BASH_ENV": ""}))
    if "c" in letters:
        for text in operands[:1]:
            yield from rules.of_text(
                _with_functions(text, call), call, operands[1:] or call.argv[:1], settings
            )
    elif operands and "s" not in letters:
        yield from script_file(call, operands, settings)
    elif (piped := supplied.piped_text(call)) is not None:
        yield from rules.of_text(piped, call._replace(stdin=NO_INPUT), (call.argv[0], *operands), settings)


def script_file(call: Call, argv: list[str], settings: frozenset[str] = frozenset()) -> Iterator[Effect]:
    text = supplied.file_text(call, argv[0])
    if text is not None:
        reads_stdin = argv[0].endswith(("/stdin", "/fd/0"))
        yield from rules.of_text(text, call._replace(stdin=NO_INPUT) if reads_stdin else call, argv, settings)
    else:
        yield from as_program(call, argv)


def as_program(call: Call, argv: Sequence[str]) -> list[Effect]:
    """An interpreter's script may be a program that the catalogue knows: `python manage.py flush`."""
    name = argv[0].rpartition("/")[2]
    if known(name) and registry.entries(name):
        return running(call, [name, *argv[1:]])
    return list(unlisted.effects(call._replace(argv=tuple(argv))))


def _read(args: tuple[str, ...]) -> tuple[str, set[str], list[str]]:
    """The letters and the names of the options that are switched on, and the operands."""
    letters, names = "", set()
    words = list(args[::-1])
    while words and words[-1].startswith(("-", "+")):
        word = words.pop()
        if word in ("-", "--"):
            break
        if word.startswith("--command"):  # fish
            letters += "c"
            words += word.split("=", 1)[1:]
        elif word.startswith("--"):
            names.add(word)
            del words[len(words) - (word in _VALUED) :]
        else:
            values = [words.pop() for letter in word if letter in "oO" and words]
            if word[0] == "-":
                letters += word
                names.update(values)
            else:
                letters = "".join(letter for letter in letters if letter not in word) + "c" * ("c" in word)
                names.difference_update(values)
    return letters, names, words[::-1]


def _with_functions(text: str, call: Call) -> str:
    """bash takes function definitions from its environment. Only those that the command line sets count."""
    names = [name for name in call.own_variables if name.startswith("BASH_FUNC_")]
    return "".join(f"{name[len('BASH_FUNC_') : -2]} {call.env[name]}\n" for name in names) + text


def later(call: Call) -> Iterator[Effect]:
    """`at` and `batch`"""
    parsed = options.parse(call.args, "-f= -q= -t= -l -r -d -c")
    if not parsed.has("-l", "-r", "-d", "-c"):
        yield from running(call, ["sh", *parsed.values("-f")])
