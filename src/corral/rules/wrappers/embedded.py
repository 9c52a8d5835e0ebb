"""Programs with a language of their own, in which a shell command can stand: sed, tar, gdb and make."""

import re
from collections.abc import Iterator

from corral import rules
from corral.model.effects import Effect, placeholder
from corral.rules import options, supplied
from corral.rules.call import Call
from corral.rules.files import output
from corral.rules.options import Spec
from corral.shell.machine import NO_INPUT
from corral.shell.unknown import masked, unmasked

_SED = "-e|--expression= -f|--file= -i|--in-place=? -l|--line-length= --sandbox"
# An unknown value in front of a command is taken for a line's number.
_ADDRESS = r"(?:(?:[0-9~$+]|\0[^\0]*\0)+|/(?:[^/\\\n]|\\.)*/[IM]*)"
_DELIMITED = r"(?:(?!(?P=mark))[^\\]|\\.)*"
# One command, with its addresses. The text of a, i, c, e, r and w reaches to the end of the line.
_SED_COMMAND = (
    rf"(?s)[\s;]*(?:{_ADDRESS}(?:\s*,\s*{_ADDRESS})?[\s!]*)?(?:"
    rf"[sy](?P<mark>.){_DELIMITED}(?P=mark)(?P<new>{_DELIMITED})(?P=mark)(?P<flags>[0-9gpeiImM]*)"
    r"|(?P<letter>[aicerRwW#])[ \t]*(?P<text>(?:[^\\\n]|\\.)*)"
    r"|[:btTqQlLv][^;\n]*|[{}=dDFgGhHnNpPxz])"
)
_MATCHED = placeholder("a part of its input")


def sed(call: Call) -> Iterator[Effect]:
    """`e` and `s///e` run a command, and `w` replaces a file."""
    parsed = options.parse(call.args, _SED)
    scripts = parsed.values("-e") if parsed.has("-e", "-f") else parsed.operands[:1]
    script = masked("\n".join(scripts))
    if parsed.has("--sandbox") or not re.search("[ewW]", script):
        return
    call.memory.budget.spend(len(script) // 4)
    command, at = re.compile(_SED_COMMAND), 0
    while found := command.match(script, at):
        at, text = found.end(), unmasked(found["text"] or "")
        if found["letter"] == "e":
            # Without a command, it runs the line that it has read.
            yield from _running(call, text or call.stdin.text or _MATCHED)
        elif found["letter"] in ("w", "W"):
            yield from output(call, [text])
        elif "e" in (found["flags"] or ""):
            text = unmasked(re.sub(r"\\[0-9]|(?<!\\)&", masked(_MATCHED), found["new"]).replace("\\", ""))
            # What the pattern does not match stays in the line.
            yield from _running(call, text + _MATCHED * (text.endswith(" ") or not text))


def tar(call: Call) -> Iterator[Effect]:
    commands = "--to-command|-I|--use-compress-program|-F|--info-script|--new-volume-script="
    parsed = options.parse(call.args, f"{commands} --checkpoint-action= --checkpoint=? -f= -C= -T= -X=")
    actions = (action.partition("=") for action in parsed.values("--checkpoint-action"))
    for text in (*parsed.values("--to-command"), *(text for kind, _, text in actions if kind == "exec")):
        yield from _running(call, text)


def debugger(call: Call) -> Iterator[Effect]:
    """gdb and lldb."""
    spec = "-ex|-iex|--eval-command|--init-eval-command|-o|-O|--one-line="
    for command in options.parse(call.args, Spec(spec, bundle=False)).values("-ex"):
        escape = re.match(
            r"\s*(?:!|(?:platform +)?she(?:ll?)?\s|(?:pipe\s|\|)[^|]*\|)(.*)", command, re.DOTALL
        )
        called = re.search(r'\b(?:system|\$_shell)\s*\(\s*"([^"]*)"', command)
        if python := re.match(r"\s*(?:python|py|script)\s(.*)", command, re.DOTALL):
            yield from rules.of_call(call._replace(argv=("python", "-c", python[1]), stdin=NO_INPUT))
        elif found := escape or called:
            yield from _running(call, found[1])


def make(call: Call) -> Iterator[Effect]:
    """A makefile that the command line supplies. One on the disk is left to the guard, like any script."""
    parsed = options.parse(
        call.args, "-f|--file|--makefile= -E|--eval= -C|--directory= -n|--dry-run|--just-print"
    )
    files = ("/dev/stdin" if word == "-" else word for word in parsed.values("-f"))
    for text in (*parsed.values("--eval"), *(supplied.file_text(call, word) or "" for word in files)):
        if supplied.is_opaque(text):
            yield from _running(call, text)
        recipes = re.findall(r"(?m)^(?:\t|[^\t#=;:\n]*+:[^=;\n]*+;)[\s@+-]*(.*)", text.replace("\\\n", " "))
        commands = re.findall(r"\$[({]shell ([^(){}]*)[)}]", text) + ([] if parsed.has("-n") else recipes)
        for command in commands:
            yield from _running(call, re.sub(r"\$(\$|[({][^(){}]*[)}]|.)", _make_variable, command))


def _make_variable(found: re.Match[str]) -> str:
    return "$" if found[1] == "$" else "rm -f" if found[1][1:-1] == "RM" else placeholder(found[0])


def _running(call: Call, text: str) -> list[Effect]:
    return rules.of_text(text, call._replace(stdin=NO_INPUT))
