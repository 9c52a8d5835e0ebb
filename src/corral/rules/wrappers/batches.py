"""`xargs` and `parallel`: a command, with arguments that come from its input."""

import itertools
import os
import re
from collections.abc import Iterator

from corral import rules
from corral.base.text import quote
from corral.model.effects import Effect, known, placeholder
from corral.rules import find, script
from corral.rules.call import Call
from corral.rules.options import Parsed
from corral.rules.wrappers import arguments, inside, running
from corral.shell import escapes
from corral.shell.context import origin
from corral.shell.machine import NO_INPUT, Input
from corral.shell.unknown import NUL, masked, unmasked

_MAX_CALLS = 500
_SOURCES = (":::", ":::+", "::::", "::::+")
_PLACEHOLDER = r"\{(-?[0-9]{0,3})(|\.|/|//|/\.|#|%|=.*?=)\}"


def xargs(call: Call) -> Iterator[Effect]:
    parsed = arguments(call)
    if parsed is None or not parsed.operands:
        return
    command = parsed.operands
    yield from find.sweep_through_xargs(call, command)
    marker = parsed.value("-I", "-i", "-J") or ("{}" if parsed.has("-i") else "")
    file = parsed.value("--arg-file")
    text = _input(call, file)
    items = _items(text, parsed, by_line=bool(marker))
    inner = call if file else call._replace(stdin=NO_INPUT)
    size = parsed.value("--max-args") or ""
    step = 1 if marker else int(size) if size.isdecimal() and len(size) < 9 else 0
    batches = [items[at : at + step] for at in range(0, len(items), step)] if step else [items]
    if len(batches) > _MAX_CALLS or (parsed.has("-L", "-l") and not marker):
        batches = _too_many(text, parsed, items)
    for batch in batches or [[_anything(call)]]:
        if marker:
            yield from running(inner, [_replaced(word, marker, batch[0]) for word in command])
        else:
            yield from running(inner, [*command, *batch])


def _too_many(text: str, parsed: Parsed, items: list[str]) -> list[list[str]]:
    lines = masked(text).split("\n")
    if parsed.has("-L", "-l") and len(lines) <= _MAX_CALLS:
        return [batch for line in lines if (batch := _items(unmasked(line), parsed, by_line=False))]
    return [[script.TOO_MANY_WORDS]]


def _replaced(word: str, marker: str, item: str) -> str:
    if word.count(marker) * len(item) > 100_000:
        item = script.TOO_MANY_WORDS
    return unmasked(masked(word).replace(marker, masked(item)))


def _anything(call: Call) -> str:
    return unmasked(origin(call.stdin.producers or [("cat", call.stdin.file or "-")]))


def _input(call: Call, file: str | None) -> str:
    if file is not None and file != "-":
        call = call._replace(stdin=Input(file=file))
    memory = call.memory
    path = call.target(call.stdin.file or "", follow=True).path
    text = memory.texts[path] if path in memory.intact else call.stdin.text
    memory.budget.spend(len(text or "") // 4)
    return _anything(call) if text is None else text


def _items(text: str, parsed: Parsed, *, by_line: bool) -> list[str]:
    text = masked(text)
    delimiter = NUL if parsed.has("--null") else escapes.printf(parsed.value("--delimiter") or "")[:1]
    if delimiter:
        items = text.removesuffix(delimiter).split(delimiter) if text else []
    else:
        other = r"[^\n'\"\\]" if by_line else r"[^ \t\n'\"\\]"
        words = re.findall(rf"(?![ \t])(?:{other}++|'[^'\n]*+'|\"[^\"\n]*+\"|\\.)++", text, re.DOTALL)
        quoting = r"'([^']*)'|\"([^\"]*)\"|\\(.)"
        items = [
            re.sub(quoting, lambda found: found[found.lastindex or 0], word, flags=re.DOTALL)
            for word in words
        ]
    return [unmasked(item.partition(NUL)[0]) for item in items]


def parallel(call: Call) -> Iterator[Effect]:
    parsed = arguments(call)
    if parsed is None:
        return
    # The `parallel` of moreutils has `--` where GNU's has `:::`.
    words = list(parsed.operands)
    if "--" in words and not any(word in _SOURCES for word in words):
        words[words.index("--")] = ":::"
    count = next((at for at, word in enumerate(words) if word in _SOURCES), len(words))
    command = " ".join(map(quote, words[:count]) if parsed.has("--quote") else words[:count])
    if marker := parsed.value("-I"):
        command = command.replace(marker, "{}")
    sources = _sources(call, parsed, words[count:])
    jobs = list(itertools.islice(itertools.product(*sources), _MAX_CALLS + 1))
    if len(jobs) > _MAX_CALLS:
        jobs = [(script.TOO_MANY_WORDS,)]
    elif parsed.has("--colsep", "--max-args", "-N"):
        jobs = [(_anything(call),) * 9] if command else jobs
    inner = inside(call._replace(stdin=NO_INPUT), parsed.value("--workdir"))
    if host := parsed.value("--sshlogin"):
        inner = inner._replace(remote=f"ssh {host}")
    for job in jobs:
        if parsed.has("--pipe"):
            yield from rules.of_text(command, inner._replace(stdin=call.stdin))
            return
        yield from rules.of_text(_filled(command, job) if command else " ".join(job), inner)


def _sources(call: Call, parsed: Parsed, words: list[str]) -> list[list[str]]:
    def lines(file: str | None) -> list[str]:
        text = masked(_input(call, file))
        return [unmasked(line) for line in text.split(NUL if parsed.has("--null") else "\n") if line]

    sources = [lines(file) for file in parsed.values("--arg-file")]
    kind = ""
    for word in words:
        if word in _SOURCES:
            kind = word
            sources += [] if kind.startswith("::::") else [[]]
        elif kind.startswith("::::"):
            sources.append(lines(word))
        else:
            sources[-1].append(word)
    return [source or [_anything(call)] for source in sources or [lines(None)]]


def _filled(command: str, job: tuple[str, ...]) -> str:
    def value(found: re.Match[str]) -> str:
        place = int(found[1]) if found[1].strip("-") else 0
        chosen = job if not place else [job[(place - (place > 0)) % len(job)]]
        return " ".join(quote(masked(_part(item, found[2]))) for item in chosen)

    text, count = re.subn(_PLACEHOLDER, value, masked(command))
    return unmasked(text if count else " ".join([text, *(quote(masked(item)) for item in job)]))


def _part(item: str, kind: str) -> str:
    if not kind:
        return item
    if not known(item) or kind[0] in "#%=":
        return placeholder("{" + kind[:2] + "}")
    if kind == "//":
        return os.path.dirname(item) or "."
    item = os.path.basename(item) if kind[0] == "/" else item
    return os.path.splitext(item)[0] if kind[-1] == "." else item
