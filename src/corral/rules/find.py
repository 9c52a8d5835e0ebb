"""find and fd: what their actions hit is looked up in the real tree."""

import stat
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from corral import rules
from corral.evidence.survey import place
from corral.model.effects import Effect, known, placeholder, shown
from corral.rules import find_expression as expressions
from corral.rules.call import Call
from corral.rules.files import acting, arguments
from corral.rules.find_expression import PRINTING, RUNNING, WRITING, File, Node
from corral.shell.machine import NO_INPUT

_ANY_FILE = placeholder("{}")
_KINDS = {stat.S_IFREG: "f", stat.S_IFDIR: "d", stat.S_IFLNK: "l"}
# These do the same whether they get their files together or one by one.
_BATCHING = ("rm", "rmdir", "unlink", "shred", "truncate", "chmod", "chown", "chgrp")
_SWEEPING = ("chmod", "chown", "chgrp", "chattr", "setfacl")
_MAX_MATCHES = 5_000
_MAX_CALLS = 200
_MAX_SHOWN = 12


class Search(NamedTuple):
    starts: tuple[str, ...]
    expression: Node
    follows_starts: bool
    follows_all: bool

    def depth(self, option: str, default: int) -> int:
        words = [word for leaf in self.expression.leaves() if leaf.name == option for word in leaf.words]
        return int(words[-1]) if words and words[-1].isdecimal() else default


def _search(call: Call) -> Search:
    words, links = list(call.args), "-P"
    while words and (words[0] in ("-H", "-L", "-P", "-E", "-D", "--") or words[0].startswith("-O")):
        links = words[0] if words[0] in ("-H", "-L", "-P") else links
        del words[: 2 if words[0] == "-D" else 1]
    count = next((at for at, word in enumerate(words) if word[:1] == "-" or word in ("(", "!")), len(words))
    starts = (_ANY_FILE,) if "-files0-from" in words else tuple(words[:count]) or (".",)
    follows_all = links == "-L" or "-follow" in words
    return Search(starts, expressions.parse(words[count:]), follows_all or links == "-H", follows_all)


def find(call: Call) -> Iterator[Effect]:
    if not any(word == "-delete" or word in RUNNING or word in WRITING for word in call.args):
        return
    search = _search(call)
    for action in dict.fromkeys(search.expression.leaves()):
        if action.name == "-delete":
            yield from acting(call, "find.delete", _hit(call, search, action, changes=True))
        elif action.name in WRITING:
            yield from acting(call, "files.output", action.words[:1], follow=True)
        elif action.name in RUNNING and len(action.words) > 1:
            yield from _running(call, search, action)


def printed(call: Call) -> list[str] | None:
    """The words that a find prints. None if that cannot be told."""
    search = _search(call)
    leaves = search.expression.leaves()
    if any(leaf.name in (*RUNNING, "-printf", "-ls") for leaf in leaves):
        return None
    return [
        word for leaf in dict.fromkeys(leaves) if leaf.name in PRINTING for word in _hit(call, search, leaf)
    ]


def _running(call: Call, search: Search, action: Node) -> Iterator[Effect]:
    *command, end = action.words
    inner = call._replace(stdin=NO_INPUT)
    if action.name.endswith("dir"):
        inner = inner._replace(cwd=None)

    def running(files: list[str]) -> list[Effect]:
        argv = [word.replace("{}", file) for word in command for file in (files if "{}" in word else [""])]
        return list(rules.of_call(inner._replace(argv=tuple(argv))))

    # Most commands only read, and for those the tree is not walked.
    effects = running([_ANY_FILE])
    picks = expressions.required_names(search.expression, action)
    sweep = [] if picks else _as_recursive(call, effects, search.starts)
    yield from sweep
    verbs = ("move",) if sweep else ("move", "permissions")
    if not any(effect.risk == "destructive" or effect.verb in verbs for effect in effects):
        yield from effects
        return
    changing = (each for each in effects if each.verb in ("delete", "unlink", "permissions"))
    changes = any(target.text == shown(_ANY_FILE) for each in changing for target in each.targets)
    files = _hit(call, search, action, changes=changes)
    if inner.cwd is None:
        files = [call.target(word).path or word for word in files]
    if end == "+" or (command[-1] == "{}" and command[0].rpartition("/")[2] in _BATCHING):
        effects = running(files)
    elif len(files) <= _MAX_CALLS and any("{}" in word for word in command):
        effects = [effect for file in files for effect in running([file])]
    for effect in effects:
        yield effect._replace(argv=call.argv) if len(effect.argv) > len(command) + _MAX_SHOWN else effect


def _as_recursive(call: Call, effects: list[Effect], starts: Sequence[str]) -> list[Effect]:
    """`chmod 644 {}` on everything in a folder, as `chmod -R 644 FOLDER`. `effects` are those on one file."""
    commands = dict.fromkeys(effect.argv for effect in effects if effect.verb == "permissions")
    return [
        effect._replace(argv=call.argv)
        for program, *args in commands
        if program.rpartition("/")[2] in _SWEEPING and args[-1:] == [_ANY_FILE]
        for effect in rules.of_call(call._replace(argv=(program, "-R", *args[:-1], *starts)))
    ]


def sweep_through_xargs(call: Call, command: Sequence[str]) -> list[Effect]:
    """`find src | xargs chmod 644`, where `call` is the xargs."""
    producers = call.stdin.producers
    if len(producers) != 1 or producers[0][0] != "find" or not _may_sweep(command):
        return []
    words = [word for word in producers[0] if word not in PRINTING]
    search = _search(call._replace(argv=(*words, "-print")))
    if expressions.required_names(search.expression, search.expression.leaves()[-1]):
        return []
    argv = [word.replace("{}", _ANY_FILE) for word in command] + [_ANY_FILE] * ("{}" not in "".join(command))
    return _as_recursive(call, rules.of_call(call._replace(argv=tuple(argv), stdin=NO_INPUT)), search.starts)


def _may_sweep(command: Sequence[str]) -> bool:
    return any(name in word for word in command for name in _SWEEPING)


def _hit(call: Call, search: Search, action: Node, *, changes: bool = False) -> list[str]:
    """The files that may get the action. Where none does, or not all were seen, patterns stand in.

    Where the action `changes` each file, one outside the allowed paths settles the verdict.
    """
    found: list[str] = []
    unmatched: list[str] = []
    for start in search.starts:
        names = expressions.required_names(search.expression, action) or ["*"]
        stand_ins = [f"{start.rstrip('/')}/{name}" for name in names]
        path = call.target(start, search.follows_starts).path
        if path is None or not call.world.exists(path):
            found += stand_ins if path else [f"{start}/{_ANY_FILE}"]
            continue
        matches: list[str] = []
        complete = True
        for match in _walk(call, search, action, start, path):
            if match and changes and _is_out_of_bounds(call, match[1]):
                return [*found, *matches, match[0]]
            if match is None or len(found) + len(matches) > _MAX_MATCHES:
                complete = False
                break
            matches.append(match[0])
        found += matches if complete else matches + stand_ins
        # The same command may move files into scratch or build output first.
        unmatched += stand_ins
        found += stand_ins if matches and complete and _is_worthless(call, path) else []
    return list(dict.fromkeys(found or unmatched))


def _is_out_of_bounds(call: Call, path: str) -> bool:
    world = call.world
    return not (world.live or world.scope.writable_root(path) or world.in_scratch(path))


def _is_worthless(call: Call, path: str) -> bool:
    return call.world.is_folder(path) and place(path, call.world) is not None


def _walk(
    call: Call, search: Search, action: Node, start: str, root: str
) -> Iterator[tuple[str, str] | None]:
    """Each match, as find prints it and as a path. None comes last if there was too much to look at."""
    world = call.world
    least, most = search.depth("-mindepth", 0), search.depth("-maxdepth", 1 << 20)
    tests = {leaf.name for leaf in search.expression.leaves()}
    # -delete implies -depth, under which -prune does nothing.
    prunes = tests.isdisjoint(("-depth", "-d", "-delete"))
    # These remove only empty folders, and the files whose removal empties one are listed already.
    only_if_empty = action.name == "-delete" or action.words[:1] == ("rmdir",)
    pending: list[tuple[str, str, int, tuple[str, ...]]] = [(start, root, stat.S_IFMT(world.mode(root)), ())]
    while pending:
        word, path, kind, above = pending.pop()
        if kind == stat.S_IFLNK and search.follows_all:
            path = world.resolve(path, follow=True)
            kind = stat.S_IFMT(world.mode(path))
        if path in above:
            continue
        children = world.kinds(path) if kind == stat.S_IFDIR else []
        # A name costs less here than in a survey, and more with each test.
        if children and not world.spend(1 + len(children) * (2 + len(tests)) // 8):
            yield None
            return
        taken: list[Node] = []
        if len(above) >= least:
            status = world.lstat(path) if "-empty" in tests and kind != stat.S_IFDIR else None
            file = File(word, _KINDS.get(kind, ""), not (children or (status and status.st_size)))
            expressions.evaluate(search.expression, file, taken)
        if action in taken and not (children and only_if_empty):
            yield word, path
        if children and len(above) < most and not (prunes and Node("-prune") in taken):
            word, folder, above = word.rstrip("/"), path.rstrip("/"), (*above, path)
            pending += [(f"{word}/{name}", f"{folder}/{name}", kind, above) for name, kind in children[::-1]]


def fd(call: Call) -> Iterator[Effect]:
    at = next((at for at, word in enumerate(call.argv) if word in ("-x", "-X", "--exec", "--exec-batch")), 0)
    if not at:
        return
    end = (*call.argv, ";").index(";", at)
    command, rest = list(call.argv[at + 1 : end]), call.argv[end + 1 :]
    spec = "-e|--extension= -t|--type= -E|--exclude= -d|--max-depth= -S|--size="
    parsed = arguments(
        call._replace(argv=(*call.argv[:at], *rest)), f"{spec} --changed-within= --changed-before="
    )
    endings = [f".{ending.lstrip('.')}" for ending in parsed.values("-e") if known(ending)] or [""]
    files = [f"{start}/{_ANY_FILE}{ending}" for start in parsed.operands[1:] or (".",) for ending in endings]
    placeholders = ("{}", "{/}", "{//}", "{.}", "{/.}")
    if command and not any(mark in word for word in command for mark in placeholders):
        command.append("{}")
    for mark in placeholders[1:]:
        command = [word.replace(mark, placeholder(mark)) for word in command]
    if _may_sweep(command) and endings == [""] and parsed.operands[:1] in ((), (".",), ("",)):
        one = call._replace(argv=tuple(word.replace("{}", _ANY_FILE) for word in command), stdin=NO_INPUT)
        yield from _as_recursive(call, rules.of_call(one), parsed.operands[1:] or (".",))
    for file in files if command else ():
        argv = tuple(word.replace("{}", file) for word in command)
        yield from rules.of_call(call._replace(argv=argv, stdin=NO_INPUT))
