"""What a command prints, where that can be known without running it. None where it cannot."""

import os
import re
import time
from collections.abc import Callable, Iterator

from corral.model.effects import Effect, known
from corral.rules import engine, files, filters, options, supplied
from corral.rules.call import Call
from corral.shell import printing
from corral.shell.limits import MAX_WORDS
from corral.shell.unknown import NUL

_SILENT = frozenset([":", "true", "false", "test", "[", "sleep", "mkdir", "touch"])


def of(call: Call) -> str | None:
    name = call.name
    if name in _SILENT:
        verbose = name == "mkdir" and any("v" in word for word in call.args if word[:1] == "-")
        return None if verbose else ""
    if name in _PRINTERS:
        return _PRINTERS[name](call)
    return None if call.stdin.text is None else filters.of(call, call.stdin.text)


def _lines(words: list[str] | None, end: str = "\n") -> str | None:
    return None if words is None else "".join(word + end for word in words)


def _plain_operands(call: Call, flags: str = "") -> list[str] | None:
    """The operands, if all are known and no option is given but those in `flags`."""
    parsed = options.parse(call.args, flags)
    if all(flag.listed for flag in parsed.flags) and all(map(known, call.args)):
        return list(parsed.operands)
    return None


def _echo(call: Call) -> str | None:
    return printing.echo(call.args) if call.name == "echo" else printing.printf(call.args)


def _pwd(call: Call) -> str | None:
    if call.cwd is None or call.remote:
        return None
    return (call.world.resolve(call.cwd, follow=True) if "-P" in call.args else call.cwd) + "\n"


def _cat(call: Call) -> str | None:
    memory = call.memory
    texts = []
    for word in call.args or ["-"]:
        word = call.stdin.file or word if word == "-" else word
        path = call.target(word, follow=True).path
        text = call.stdin.text if word == "-" else memory.texts[path] if path in memory.intact else None
        if text is None:
            return None
        memory.budget.spend(len(text) // 20)
        texts.append(text)
    return "".join(texts)


def _dirname(call: Call) -> str | None:
    def parent(word: str) -> str:
        return os.path.dirname(word.rstrip("/") or word) or "."

    words = _plain_operands(call)
    return _lines([parent(word).rstrip("/") or "/" for word in words] if words else None)


def _basename(call: Call) -> str | None:
    words = _plain_operands(call)
    if not words or len(words) > 2:
        return None
    name = os.path.basename(words[0].rstrip("/")) or words[0][:1]
    return (name.removesuffix("".join(words[1:])) or name) + "\n"


def _realpath(call: Call) -> str | None:
    words = _plain_operands(call, "-f|--canonicalize -e|--canonicalize-existing -m|--canonicalize-missing")
    if not words or (call.name == "readlink" and len(words) == len(call.args)):
        return None
    paths = [call.target(word, follow=True).path for word in words]
    # For a missing path it may print nothing, which makes `$(realpath x)/*` something else.
    there = [
        path for path in paths if path and ("-m" in call.args or call.world.exists(os.path.dirname(path)))
    ]
    exact = len(there) == len(paths) and ("-e" not in call.args or all(map(call.world.exists, there)))
    return _lines(there) if exact else None


def _which(call: Call) -> str | None:
    words = _plain_operands(call)
    if not words or len(words) > 1 or "/" in words[0]:
        return None
    return f"{supplied.find_program(call, words[0]) or '/usr/bin/' + words[0]}\n"


def _seq(call: Call) -> str | None:
    if not 0 < len(call.args) < 4 or not all(
        word.isascii() and word.isdigit() and len(word) < 10 for word in call.args
    ):
        return None
    *before, last = map(int, call.args)
    first, step = [*before, 1, 1][:2]
    numbers = range(first, last + 1, step or 1)
    return _lines(list(map(str, numbers))) if step and len(numbers) <= MAX_WORDS else None


def _date(call: Call) -> str | None:
    """Only the day, which will be the same when the command runs."""
    if len(call.args) != 1 or not re.fullmatch(r"\+(?:%[FYmd]|[-_.])+", call.args[0]) or "TZ" in call.env:
        return None
    return time.strftime(call.args[0][1:]) + "\n"


def _ls(call: Call) -> str | None:
    words = _plain_operands(call, "-1 -d -A")
    if words is None or not _is_worth_knowing(call):
        return None
    flags = options.parse(call.args)
    paths = [call.target(word, follow=True).path for word in words or ["."]]
    if not all(path and call.world.exists(path) for path in paths):
        return None
    listings = [call.memory.names_in(call.world, path or "") for path in paths]
    if flags.has("-d") or all(names is None for names in listings):
        return _lines(words or ["."])
    if len(listings) > 1 or listings[0] is None or len(listings[0]) > MAX_WORDS:
        return None
    return _lines([name for name in listings[0] if flags.has("-A") or not name.startswith(".")])


def _is_worth_knowing(call: Call) -> bool:
    memory = call.memory
    memory.skipped = True
    return memory.thorough and not call.remote and not memory.budget.low


def _find(call: Call) -> str | None:
    words = engine.function("find.printed")(call) if _is_worth_knowing(call) else None
    return _lines(None if words is None else list(map(str, words)), NUL if "-print0" in call.args else "\n")


def _git(call: Call) -> str | None:
    if call.args != ("rev-parse", "--show-toplevel"):
        return None
    folder = call.target(".", follow=True).path if "GIT_DIR" not in call.env else None
    while folder and not call.world.exists(f"{folder}/.git"):
        folder = folder.rpartition("/")[0]
    return folder + "\n" if folder else None


def _temporary_name(call: Call, number: int) -> tuple[str, options.Parsed] | None:
    parsed = options.parse(call.args, "-d|--directory -u|--dry-run -p= --tmpdir=? -t --suffix= -q|--quiet")
    if call.remote or not all(flag.listed for flag in parsed.flags) or len(parsed.operands) > 1:
        return None
    before, marks, after = (parsed.operands or ("tmp.XXXXXXXXXX",))[0].rpartition("XXX")
    if not marks:
        return None
    name = f"{before.rstrip('X')}XXX{number:03}{after}{parsed.value('--suffix') or ''}"
    if parsed.has("-p", "--tmpdir", "-t") or not parsed.operands:
        name = os.path.join(parsed.value("-p", "--tmpdir") or call.env.get("TMPDIR") or "/tmp", name)
    return name, parsed


def mktemp(call: Call) -> Iterator[Effect]:
    """The real name is random, so an unused, repeatable one stands in for it."""
    memory = call.memory
    memory.last_temporary = None
    for number in range(len(memory.temporary), len(memory.temporary) + 100):
        found = _temporary_name(call, number)
        path = found and call.target(found[0]).path
        if not found or not path:
            return
        if not call.world.exists(path):
            word, parsed = found
            parent = os.path.dirname(path)
            # Where it fails it prints nothing, and `$tmp/*` means something else.
            if parent == "/tmp" or files.is_folder(call, parent):
                memory.last_temporary = word
            # -1: `cd` into it fails, since it is a file or was only named.
            memory.temporary[path] = memory.moment if parsed.has("-d") and not parsed.has("-u") else -1
            if not parsed.has("-u"):
                yield files.creation(call, word, folder=parsed.has("-d"))
            return


def _mktemp(call: Call) -> str | None:
    word = call.memory.last_temporary
    return word and word + "\n"


_PRINTERS: dict[str, Callable[[Call], str | None]] = {
    "basename": _basename,
    "cat": _cat,
    "date": _date,
    "dirname": _dirname,
    "echo": _echo,
    "find": _find,
    "git": _git,
    "ls": _ls,
    "mktemp": _mktemp,
    "printf": _echo,
    "pwd": _pwd,
    "readlink": _realpath,
    "realpath": _realpath,
    "seq": _seq,
    "which": _which,
}
