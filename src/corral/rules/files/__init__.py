"""Effects on files. This module has what the shell, the guard and agents' tools need; its
submodules have the programs."""

from collections.abc import Iterable, Iterator

from corral.evidence import devices
from corral.model.effects import UNKNOWN, Effect, Target, known, shown
from corral.rules import options, registry
from corral.rules.call import Call
from corral.rules.options import Parsed, Spec

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def deletion(argv: Iterable[str], paths: Iterable[str]) -> Effect:
    return _on_paths("files.delete", argv, paths)


def overwrite(argv: Iterable[str], paths: Iterable[str]) -> Effect:
    return _on_paths("files.overwrite", argv, paths)


def edit(argv: Iterable[str], paths: Iterable[str]) -> Effect:
    return _on_paths("files.write", argv, paths)


def reading(argv: Iterable[str], paths: Iterable[str]) -> Effect:
    return _on_paths("files.read", argv, paths)


def _on_paths(rule_id: str, argv: Iterable[str], paths: Iterable[str]) -> Effect:
    rule = registry.rule(rule_id)
    targets = tuple(Target(path, path) for path in paths)
    return Effect(rule.id, rule.verb, rule.risk, tuple(argv), rule.reason, rule.hint, targets)


def creation(call: Call, word: str, *, folder: bool) -> Effect:
    """The effect of making a file or folder, which later words of the command can then count on."""
    target = call.target(word)
    path = target.path if folder else None
    while path and not call.world.exists(path):
        call.world.new_folders.add(path)
        path = path.rpartition("/")[0]
    return call.effect("files.write", [target])


def redirection(call: Call, operator: str, word: str) -> Iterator[Effect]:
    if word == "/dev/null":
        return
    operator = operator.lstrip("0123456789")
    call = call._replace(argv=(*call.argv, operator, word))
    if word.startswith(("/dev/tcp/", "/dev/udp/")):
        # bash opens a connection, and no file.
        if operator != "<" and word.split("/")[3] not in _LOOPBACK:
            yield call.effect("files.socket", [Target(shown(word))])
    elif operator == "<":
        yield from acting(call, "files.redirect-read", [word], follow=True)
    else:
        rule = "files.redirect" if operator in (">", ">|", "&>") else "files.redirect-append"
        yield from acting(call, rule, [word], follow=True)


def acting(call: Call, rule_id: str, words: Iterable[str], *, follow: bool = False) -> Iterator[Effect]:
    """One effect on the files that `words` name, if they name any."""
    targets = [call.target(word, follow) for word in words if word and not _passing_through(call, word)]
    if targets:
        yield call.effect(
            rule_id, targets, definite=all(target.path for target in targets) or bool(call.remote)
        )


def under(folder: str | None, name: str) -> str:
    return f"{folder}/{name}" if folder and name[:1] not in ("/", "-") else name


def output(call: Call, words: list[str]) -> Iterator[Effect]:
    """The files that a program replaces with its output, where `-` means stdout."""
    return acting(call, "files.output", [word for word in words if word != "-"], follow=True)


def _passing_through(call: Call, word: str) -> bool:
    """Whether `word` names a stream, not a file."""
    if word.startswith((UNKNOWN + ">(", UNKNOWN + "<(")):
        return True
    return bool(call.remote) and devices.is_sink(word)


def arguments(call: Call, spec: Spec | str = "") -> Parsed:
    """A program's flags and operands. It has none if it is only asked for its help or version."""
    if isinstance(spec, str):
        spec = Spec(spec)
    parsed = options.parse(call.args, spec._replace(options=f"{spec.options} --help --version"))
    return Parsed((), ()) if parsed.has("--help", "--version") else parsed


def last_name(word: str) -> str:
    """The part of a path after its last slash. A slash inside an unknown part does not count."""
    pieces = word.rstrip("/").split(UNKNOWN)
    for index in range(len(pieces) - 1, -1, -2):
        if "/" in pieces[index]:
            return UNKNOWN.join([pieces[index].rpartition("/")[2], *pieces[index + 1 :]])
    return UNKNOWN.join(pieces)


def is_folder(call: Call, word: str) -> bool:
    """Whether `word` is a folder, or will be by the time that `call` runs."""
    path = call.target(word, follow=True).path if known(word) else None
    return path is not None and (path in call.world.new_folders or call.world.is_folder(path))


def reader(call: Call) -> Iterator[Effect]:
    """The sandbox hides what may not be read. Without it, the usual readers at least are checked."""
    if not call.world.sandboxed:
        words = [word for word in call.args if not word.startswith("-") and not word.isdecimal()]
        yield from acting(call, "files.read", words[call.name in ("grep", "rg") :], follow=True)
