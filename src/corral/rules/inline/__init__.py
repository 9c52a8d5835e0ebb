"""Interpreters: find the code that the command line gives one, and have it read."""

from collections.abc import Iterable, Iterator, Sequence

from corral.model.effects import Effect
from corral.rules import files, options, supplied
from corral.rules.call import Call
from corral.rules.options import Parsed, Spec
from corral.rules.wrappers import disguises, running, shells
from corral.shell.machine import NO_INPUT

_NODE = (
    "-e|--eval= -p|--print -r|--require= --import= --loader= --experimental-loader= --input-type= "
    "--env-file= -C|--conditions= -c|--check"
)
# Words without which Python code cannot do anything that is looked for. Most code is never parsed.
_PYTHON_SIGNS = """
    remove unlink rm system open write subprocess spawn exec eval getattr fork kill rename replace
    move copy truncate chmod chown trash request httpx boto3 redis mongo __
""".split()


def python(call: Call) -> Iterator[Effect]:
    words = list(call.args)
    while words and words[0].startswith("-") and words[0] != "-":
        word = words.pop(0)
        if word in ("-h", "-V", "--help", "--version"):
            return
        at = next((at for at, letter in enumerate(word) if letter in "cmWX"), 0) if word[1] != "-" else 0
        value = (word[at + 1 :] or (words.pop(0) if words else "")) if at else ""
        if word[at] == "c":
            yield from _code(call, value, ["-c", *words], "python")
            return
        if word[at] == "m":
            name = {"django": "django-admin", "awscli": "aws"}.get(value, value.removesuffix(".__main__"))
            yield from running(call, [name, *words]) if name else ()
            return
    yield from _program(call, words, "python")


def _code(call: Call, code: str, argv: Sequence[str], language: str) -> Iterable[Effect]:
    if supplied.is_opaque(code):
        return disguises.unseen(call, code, rule="shell.unknown-program")
    call.memory.budget.spend(len(code) // 20)
    return _read(call, code, argv, language)


def _read(call: Call, code: str, argv: Sequence[str], language: str) -> Iterable[Effect]:
    if language == "python" and code.isascii() and not any(sign in code for sign in _PYTHON_SIGNS):
        return ()
    from corral.rules.inline import python_code, scripts  # Most interpreters are given a file, not code.

    if language == "python":
        return python_code.effects(code, call, argv)
    return scripts.effects(language, code, call, argv)


def _program(call: Call, words: Sequence[str], language: str) -> Iterator[Effect]:
    """The code comes from a file, or from stdin."""
    if not words or words[0] == "-":
        if (code := supplied.piped_text(call)) is not None:
            yield from _code(call._replace(stdin=NO_INPUT), code, words or ["-"], language)
    elif (code := supplied.file_text(call, words[0])) is not None:
        # A whole file, written on the spot, is full of paths that only its run will tell.
        effects = _code(call, code, words, language)
        whole_file = not words[0].startswith("/dev/")
        yield from (effect for effect in effects if not whole_file or not _is_guess(effect, call))
    else:
        yield from shells.as_program(call, words)


def _is_guess(effect: Effect, call: Call) -> bool:
    there = any(target.path and call.world.exists(target.path) for target in effect.targets)
    on_nothing = effect.decision is None and effect.risk == "destructive" and not there
    return on_nothing or effect.rule in ("shell.unknown-program", "shell.unparsed")


def _given(call: Call, parsed: Parsed, codes: list[str], language: str) -> Iterable[Effect]:
    if parsed.has("--help", "--version", "--check"):
        return ()
    if codes:
        return _code(call, "\n".join(codes), ["-e", *parsed.operands], language)
    return _program(call, parsed.operands, language)


def node(call: Call) -> Iterable[Effect]:
    """Also bun, deno and the TypeScript runners."""
    words = ["-e" if word == "-pe" else word for word in call.args]
    parsed = options.parse(words, Spec(_NODE, abbreviate=False, permute=False))
    codes = parsed.values("-e")
    if parsed.operands[:1] in (("eval",), ("run",)) and call.name in ("deno", "bun"):
        verb, parsed = parsed.operands[0], options.parse(parsed.operands[1:], Spec(permute=False))
        codes = list(parsed.operands[:1]) if verb == "eval" else []
    elif parsed.has("-p") and not codes:
        codes = list(parsed.operands[:1])
    elif call.name == "bun" and parsed.operands and "." not in parsed.operands[0]:
        return ()
    return _given(call, parsed, codes, "node")


def perl(call: Call) -> Iterator[Effect]:
    """Also ruby, whose options are modelled on perl's."""
    language = "ruby" if "ruby" in call.name else "perl"
    own = "-r= -C= -E= -W=?" if language == "ruby" else "-E= -M=? -m=? -C=? -D=? -V=?"
    spec = Spec(f"-e= -I= -i=? -F=? -x=? -c|--check {own}", abbreviate=False, permute=False)
    parsed = options.parse(call.args, spec)
    codes = parsed.values("-e") if language == "ruby" else parsed.values("-e", "-E")
    yield from _given(call, parsed, codes, language)
    if parsed.has("-i"):
        yield from files.acting(call, "inline.write", parsed.operands[not codes :])


def php(call: Call) -> Iterable[Effect]:
    parsed = options.parse(call.args, Spec("-r= -d= -c= -f= -l|--check -S=", abbreviate=False, permute=False))
    parsed = parsed._replace(operands=(*parsed.values("-f"), *parsed.operands))
    return _given(call, parsed, parsed.values("-r"), "php")


def awk(call: Call) -> Iterator[Effect]:
    spec = "-F|--field-separator= -v|--assign= -f|--file= -e|--source= -i|--include= -l|--load= -W="
    parsed = options.parse(call.args, Spec(spec, permute=False))
    codes = parsed.values("-e") + [
        supplied.file_text(call, "/dev/stdin" if file == "-" else file) or "" for file in parsed.values("-f")
    ]
    operands = parsed.operands if codes else parsed.operands[1:]
    code = "\n".join(codes or parsed.operands[:1])
    if any(sign in code for sign in ("system", "|", ">")):
        yield from _read(call, code, parsed.values("-v"), "awk")
    if "inplace" in parsed.values("-i"):
        yield from files.acting(call, "inline.write", [word for word in operands if "=" not in word])
