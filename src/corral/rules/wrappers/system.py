"""Wrappers that change the user, the environment or the root, and whose arguments need more than a table."""

import re
from collections.abc import Iterator

from corral import rules
from corral.base.text import quote
from corral.model.effects import UNKNOWN, Effect
from corral.rules.call import Call
from corral.rules.wrappers import arguments, inside, running, running_operands, with_assignments

# `env $(cat .env) COMMAND`
_SETTINGS_FILE = rf"{UNKNOWN}\$\((?:cat|e?grep|sed|xargs|<)[^{UNKNOWN}]*env\b[^{UNKNOWN}]*{UNKNOWN}$"


def sudo(call: Call) -> Iterator[Effect]:
    parsed = arguments(call)
    if parsed is None:
        return
    call = inside(call._replace(cwd=None) if parsed.has("--login") else call, parsed.value("--chdir"))
    call, words = with_assignments(call, parsed.operands)
    if not parsed.has("--shell", "--login"):
        yield from running_operands(call, parsed._replace(operands=words))
    elif words:
        # Old versions join the words as they are, and new ones quote them.
        yield from rules.of_text(words[0] if len(words) == 1 else " ".join(map(quote, words)), call)
    else:
        yield from running(call, ["sh"])


def su(call: Call) -> Iterator[Effect]:
    """Also `runuser`."""
    parsed = arguments(call)
    if parsed and parsed.has("--user"):
        yield from running_operands(call, parsed)
    elif parsed := arguments(call, permute=True):
        operands = [word for word in parsed.operands if word != "-"]
        if parsed.has("--login") or "-" in parsed.operands:
            call = call._replace(cwd=None)
        script = [word for text in parsed.values("--command")[-1:] for word in ("-c", text)]
        yield from running(call, [parsed.value("--shell") or "sh", *script, *operands[1:]])


def sg(call: Call) -> Iterator[Effect]:
    _, *texts = [word for word in call.args if word not in ("-", "-c")] or [""]
    yield from rules.of_text(" ".join(texts), call) if texts else running(call, ["sh"])


def env(call: Call) -> Iterator[Effect]:
    parsed = arguments(call)
    if parsed is None:
        return
    words = parsed.operands
    if words[:1] == ("-",):
        words = words[1:]
    if parsed.has("--ignore-environment", "--unset") or words != parsed.operands:
        unset = parsed.values("--unset")
        kept = call.env if words == parsed.operands and not parsed.has("-i") else {}
        call = call._replace(env={name: value for name, value in kept.items() if name not in unset})
    call = inside(call, parsed.value("--chdir"))
    if split := parsed.values("--split-string"):
        # Its quoting is nearly the shell's. What follows it is taken as it stands, options too.
        at = next(at for at, word in enumerate(call.args) if word.endswith(split[0]))
        rest = map(quote, call.args[at + 1 :])
        yield from rules.of_text(" ".join(["env", split[0].replace("\\_", " "), *rest]), call)
        return
    call, words = with_assignments(call, words)
    if words[1:] and re.match(_SETTINGS_FILE, words[0]):
        call, words = with_assignments(call, words[1:])
    yield from running_operands(call, parsed._replace(operands=words))


def flock(call: Call) -> Iterator[Effect]:
    if parsed := arguments(call):
        if parsed.operands[1:2] in (("-c",), ("--command",)):
            yield from rules.of_text(" ".join(parsed.operands[2:3]), call)
        else:
            yield from running_operands(call, parsed, skip=1)
        for text in parsed.values("--command"):
            yield from rules.of_text(text, call)


def scheduling(call: Call) -> Iterator[Effect]:
    """`chrt [PRIORITY] COMMAND...` and `setarch [ARCH] [OPTIONS] COMMAND...`"""
    if call.name == "setarch" and not "".join(call.args[:1]).startswith("-"):
        call = call._replace(argv=(call.argv[0], *call.args[1:]))
    if parsed := arguments(call):
        yield from running_operands(call, parsed, skip="".join(parsed.operands[:1]).isdigit())


def chroot(call: Call) -> Iterator[Effect]:
    parsed = arguments(call)
    if parsed and parsed.operands:
        root, *argv = parsed.operands
        remote = call.remote if call.target(root, follow=True).path == "/" else f"chroot {root}"
        cwd = call.cwd if parsed.has("--skip-chdir") else "/"
        yield from running(call._replace(cwd=cwd, remote=remote), argv or ["sh"])


def bwrap(call: Call) -> Iterator[Effect]:
    """Its mounts may put any path anywhere, so the paths of what it runs cannot be resolved."""
    words = list(call.args[::-1])
    while words and words[-1].startswith("--"):
        option = words.pop().removeprefix("--")
        if not option:
            break
        pair = "bind" in option or option in ("symlink", "setenv", "file", "chmod")
        alone = option.startswith(("unshare", "share", "die", "new", "as-", "clear", "disable", "assert"))
        del words[len(words) - (3 if option == "overlay" else 2 if pair else 0 if alone else 1) :]
    yield from running(call._replace(remote="bwrap"), words[::-1])


def applet(call: Call) -> Iterator[Effect]:
    """`busybox rm`, `coreutils --coreutils-prog=rm`"""
    if call.args:
        yield from running(call, [call.args[0].removeprefix("--coreutils-prog="), *call.args[1:]])
