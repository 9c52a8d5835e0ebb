"""Programs that hold a terminal, and run what they are told in it: tmux, screen and vim."""

import re
from collections.abc import Iterator

from corral import rules
from corral.model.effects import Effect
from corral.rules import options
from corral.rules.call import Call
from corral.rules.options import Spec
from corral.rules.wrappers import inside, running
from corral.shell.machine import NO_INPUT


def tmux(call: Call) -> Iterator[Effect]:
    parsed = options.parse(call.args, Spec("-c= -f= -L= -S= -T=", permute=False))
    for text in parsed.values("-c"):
        yield from rules.of_text(text, call)
    words: list[str] = []
    for word in (*parsed.operands, ";"):
        if word == ";":
            yield from _tmux_command(call, words[0], words[1:]) if words else ()
            words = []
        else:
            words.append(word)


def _tmux_command(call: Call, name: str, words: list[str]) -> Iterator[Effect]:
    if name in ("send", "send-keys"):
        keys = options.parse(words, Spec("-t= -N= -c=", permute=False)).operands
        spelled = {"Enter": "\n", "C-m": "\n", "C-j": "\n", "KPEnter": "\n", "Space": " "}
        yield from _typed(
            call, "".join(spelled.get(key, key) for key in keys if not re.match("C-[^mj]$", key))
        )
    elif name.startswith(("new", "split", "respawn", "run", "popup", "display-popup", "pipe", "if")):
        valued = "-c= -e= -F= -n= -s= -t= -x= -y= -l= -p= -T= -w="
        parsed = options.parse(words, Spec(valued, permute=False))
        call = inside(call, parsed.value("-c"))
        if len(parsed.operands) == 1 or name.startswith("if"):
            yield from rules.of_text("".join(parsed.operands[:1]), call)
        else:
            yield from running(call, parsed.operands)


def screen(call: Call) -> Iterator[Effect]:
    parsed = options.parse(
        call.args, Spec("-S= -c= -e= -h= -p= -s= -t= -T= -Logfile= -ls -list", permute=False)
    )
    if not parsed.has("-X"):
        yield from () if parsed.has("-r", "-x", "-ls", "-list") else running(call, parsed.operands)
    elif parsed.operands[:1] == ("stuff",):
        yield from _typed(call, re.sub(r"\\[nr]|\^M|\r", "\n", " ".join(parsed.operands[1:])))
    elif parsed.operands[:1] in (("exec",), ("screen",)):
        yield from running(call, parsed.operands[1:])


def _typed(call: Call, keys: str) -> Iterator[Effect]:
    """Read keys as shell text in an unknown folder. Errors are ignored: they may not be for a shell."""
    effects = rules.of_text(keys, call._replace(cwd=None, stdin=NO_INPUT))
    unsure = ("shell.unparsed", "shell.unknown-program")
    return (
        effect
        for effect in effects
        if effect.rule not in unsure and effect.verb not in ("write", "overwrite")
    )


def vim(call: Call) -> Iterator[Effect]:
    """The shell escapes among the commands that an editor is given."""
    commands = options.parse(call.args, "-c|--cmd=").values("-c") + [
        word[1:] for word in call.args if word[:1] == "+"
    ]
    for command in commands:
        if escape := re.match(r"[\s:]*(?:sil(?:ent)?!?\s*)?!(.*)", command, re.DOTALL):
            yield from rules.of_text(escape[1], call)
