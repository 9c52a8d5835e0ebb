"""What Python's library functions return, and what they do."""

import binascii
import os
import re
import shlex
from collections.abc import Callable

from corral.model.effects import known
from corral.rules.inline import python_services
from corral.rules.inline.acts import Acts, literal
from corral.rules.inline.python_values import (
    CONTENT,
    Arguments,
    Method,
    Name,
    Path,
    Table,
    Value,
    filled,
    joined,
    members,
    text_of,
)
from corral.rules.supplied import DOWNLOADED

_ALIASES = {
    "posix.": "os.",
    "posixpath.": "os.path.",
    "builtins.": "",
    "__builtins__.": "",
    "io.open": "open",
}
_PASSED_ON = ("os.remove", "os.unlink", "shutil.rmtree", "os.system", "subprocess.run", "subprocess.call")
_LOOKING = ("help", "print", "dir", "type", "repr", "callable", "inspect.", "getattr", "hasattr")
_PURE_STRING_METHODS = "split strip rstrip lstrip lower upper replace startswith endswith".split()
_MODULES = ("os", "shutil", "subprocess", "sys", "pathlib")


def item(value: Value, key: Value, acts: Acts) -> Value:
    if isinstance(value, list) and isinstance(key, int) and -len(value) <= key < len(value):
        return value[key]
    if isinstance(value, Table) and all(isinstance(each, str) and known(each) for each in value.keys):
        return dict(zip(value.keys, value.values, strict=True)).get(key) if isinstance(key, str) else None
    if isinstance(value, Name) and isinstance(key, str):
        if value.dotted == "os.environ":
            return acts.variable(key)
        return Name(key) if value.dotted == "sys.modules" else attribute(value, key)
    return python_services.client_of(value)


def attribute(owner: Value, name: str) -> Value:
    if owner == Name("os") and name.startswith("O_"):
        return getattr(os, name, None)
    if isinstance(owner, Name):
        # Modules import each other: `shutil.os` is `os`.
        return owner if name == "__dict__" else Name(name if name in _MODULES else f"{owner.dotted}.{name}")
    if owner == DOWNLOADED and name in ("text", "content"):
        return owner
    if isinstance(owner, Path) and owner.kind == "file" and name == "name":
        return owner.text
    if isinstance(owner, Path) and name in ("parent", "name", "suffix"):
        folder, last = os.path.split(owner.text.rstrip("/"))
        parts: dict[str, Value] = {
            "parent": Path(folder or "."),
            "name": last,
            "suffix": os.path.splitext(last)[1],
        }
        return parts[name] if known(owner.text) else None
    return Method(owner, name)


def _plain(dotted: str) -> str:
    return next((new + dotted[len(old) :] for old, new in _ALIASES.items() if dotted.startswith(old)), dotted)


def knows(dotted: str) -> bool:
    return _plain(dotted) in _FUNCTIONS


def call(function: Value, given: Arguments, acts: Acts) -> Value:
    if not (isinstance(function, Name) and function.dotted.startswith(_LOOKING)):
        _call_back(given, acts)
    if isinstance(function, Method):
        return _method(function.owner, function.name, given, acts)
    if not isinstance(function, Name):
        return None
    name = _plain(function.dotted)
    if name in _FUNCTIONS:
        return _FUNCTIONS[name](given, acts)
    module, _, last = name.rpartition(".")
    if (service := python_services.function(name, given, acts)) is not None:
        return service
    if module == "os" and last.startswith(("exec", "spawn", "posix_spawn")):
        _exec(given.listed[last.startswith("spawn") :], acts)
    if module == "pathlib.Path":
        return _method(Path(given.text(0)), last, Arguments(given.listed[1:], given.named), acts)
    return _method(None, last, given, acts) if module else None


def _call_back(given: Arguments, acts: Acts) -> None:
    """`atexit.register(shutil.rmtree, path)`, `Thread(target=os.system, args=...)`"""
    for at, value in enumerate([*given.listed, *given.named.values()]):
        if isinstance(value, Name) and _plain(value.dotted) in _PASSED_ON:
            later = given.named.get("args", given.listed[at + 1 :])
            _FUNCTIONS[_plain(value.dotted)](Arguments(later if isinstance(later, list) else [], {}), acts)


def _method(owner: Value, name: str, given: Arguments, acts: Acts) -> Value:
    if isinstance(owner, str):
        return _string_method(owner, name, given)
    if client := python_services.client_of(owner):
        return python_services.method(client, name, given, acts)
    if isinstance(owner, Table):
        views: dict[str, Value] = {"keys": owner.keys, "values": owner.values}
        return (
            _zipped(Arguments([owner.keys, owner.values], {}), acts) if name == "items" else views.get(name)
        )
    if isinstance(owner, Path) and owner.kind == "path":
        return _path_method(owner.text, name, given, acts)
    if isinstance(owner, Path):
        return _file_method(owner.text, name, acts)
    if name == "fileno":
        return 0
    # Whatever has one of these is a path, or a module that was imported out of sight.
    if name in ("unlink", "rmdir", "rmtree"):
        acts.delete(given.text(0) if given.listed and name != "unlink" else text_of(None))
    return None


def _file_method(path: str, name: str, acts: Acts) -> Value:
    if name == "truncate":
        acts.overwrite(path)
    elif name.startswith(("read", "seek")):
        acts.read(path)
    return CONTENT if name == "read" else 0 if name == "fileno" else None


def _string_method(text: str, name: str, given: Arguments) -> Value:
    words = [each for each in given.listed if isinstance(each, str)]
    if name in ("encode", "decode", "read"):
        return text
    if name == "format":
        named = re.sub(
            r"\{(\w+)\}",
            lambda key: text_of(given.get(int(key[1]) if key[1].isdecimal() else 99, key[1])),
            text,
        )
        return filled(named, r"\{[^{}]*\}", given.listed)
    if name == "join":
        parts = given.get(0)
        return (
            text.join(map(text_of, parts))
            if isinstance(parts, list) and len(parts) * len(text) < 10**6
            else None
        )
    plain = (
        known(text + "".join(words))
        and len(words) == len(given.listed)
        and len(text) * len("".join(words)) < 10**6
    )
    if plain and name in _PURE_STRING_METHODS:
        try:
            result: Value = getattr(text, name)(*words)
        except (TypeError, ValueError):
            return None
        return result
    return None


def _path_method(path: str, name: str, given: Arguments, acts: Acts) -> Value:
    match name:
        case "unlink" | "rmtree":
            acts.delete(path)
        case "rmdir":
            acts.like("rmdir", "--", path)
        case "write_text" | "write_bytes":
            acts.overwrite(path)
        case "read_text" | "read_bytes":
            acts.read(path)
            return CONTENT
        case "open":
            acts.opens(path, given.mode(0))
        case "mkdir" | "touch":
            acts.like(name, "--", path)
        case "rename" | "replace":
            acts.like("mv", "-T", "--", path, given.text(0, "target"))
        case "glob" | "rglob" | "iterdir":
            pattern = {"glob": given.text(0), "rglob": f"**/{given.text(0)}", "iterdir": "*"}[name]
            return [Path(each) for each in acts.glob(os.path.join(path, pattern), hidden_too=True)]
        case "resolve" | "absolute":
            return Path(acts.call.target(path, follow=name == "resolve").path or path)
        case "expanduser":
            return Path(acts.home(path))
        case "joinpath":
            return Path(joined([path, *given.listed]))
        case "with_name" | "with_suffix" if known(path):
            stem = os.path.splitext(path)[0] if name == "with_suffix" else path[: path.rfind("/") + 1]
            return Path(stem + given.text(0))
    return None


def _subprocess(given: Arguments, acts: Acts) -> None:
    command = given.get(0, "args")
    folder = given.text(99, "cwd") if "cwd" in given.named else None
    words = [_word(each) for each in command] if isinstance(command, list) else [_word(command)]
    stdin = given.named.get("input")
    if given.named.get("shell", False) is not False:
        acts.shell("".join(words[:1]), folder)
    else:
        acts.spawn(words, folder, stdin if isinstance(stdin, str) else None)


def _word(value: Value) -> str:
    return "python" if value == Name("sys.executable") else text_of(value)


def _exec(listed: list[Value], acts: Acts) -> None:
    """The program, then its arguments with `argv[0]`: in a list, or one by one."""
    words = listed[1] if listed[1:] and isinstance(listed[1], list) else listed[1:]
    acts.spawn([_word(each) for each in (*listed[:1], *words[1:])])


def _spawn(given: Arguments, acts: Acts) -> None:
    _subprocess(Arguments([given.listed], given.named), acts)


def _open(given: Arguments, acts: Acts) -> Value:
    if isinstance(given.get(0, "file"), int):
        return None
    acts.opens(given.text(0, "file"), given.mode(1))
    return Path(given.text(0, "file"), "file")


def _open_descriptor(given: Arguments, acts: Acts) -> int:
    flags = given.get(1, "flags")
    if isinstance(flags, int) and flags & os.O_TRUNC:
        acts.overwrite(given.text(0, "path"))
    return 0


def _decoded(decode: Callable[[str], bytes]) -> Callable[[Arguments, Acts], Value]:
    def function(given: Arguments, acts: Acts) -> Value:
        try:
            return literal(decode(given.text(0)).decode()) if known(given.text(0)) else None
        except ValueError:
            return None

    return function


def _split(given: Arguments, acts: Acts) -> Value:
    acts.budget.spend(len(given.text(0)))
    try:
        words = shlex.split(given.text(0))
    except ValueError:
        return None
    return list(words) if all(word.count("\0") % 2 == 0 for word in words) else None


def _names(given: Arguments, acts: Acts) -> Value:
    folder = given.text(0) if given.listed else "."
    paths = acts.glob(os.path.join(folder, "*"), hidden_too=True)
    return [os.path.basename(path) for path in paths] if all(map(known, paths)) else None


def _like(*argv: str) -> Callable[[Arguments, Acts], None]:
    """A function of a source and a destination."""
    return lambda given, acts: acts.like(*argv, "--", given.text(0, "src"), given.text(1, "dst"))


def _chmod(given: Arguments, acts: Acts) -> None:
    mode = given.get(1, "mode")
    acts.like("chmod", f"{mode:o}" if isinstance(mode, int) else "u+x", given.text(0, "path"))


def _kill(given: Arguments, acts: Acts) -> None:
    """Only a literal pid is judged: a computed one is most likely the code's own child."""
    if isinstance(given.get(0), int) and given.get(1) != 0:
        acts.like("kill", "--", given.text(0))


def _environment(given: Arguments, acts: Acts) -> Value:
    unset = given.listed[1:] and known(given.text(0)) and given.text(0) not in acts.call.env
    return given.get(1) if unset else acts.variable(given.text(0))


def _zipped(given: Arguments, acts: Acts) -> Value:
    """A column that is not known gives an unknown value to each row."""
    columns = [members(each) for each in given.listed]
    rows = min((len(column) for column in columns if column is not None), default=0)
    acts.budget.spend(rows * len(columns))
    return [[column[at] if column else None for column in columns] for at in range(rows)] or None


def _temporary(given: Arguments, acts: Acts) -> str:
    return acts.temporary()


def _first(given: Arguments, acts: Acts) -> Value:
    return given.get(0)


def _all(
    names: str, function: Callable[[Arguments, Acts], Value]
) -> dict[str, Callable[[Arguments, Acts], Value]]:
    module, _, members = names.rpartition(": ")
    return {f"{module}.{name}".lstrip("."): function for name in members.split()}


_FUNCTIONS: dict[str, Callable[[Arguments, Acts], Value]] = {
    **_all(
        "os.remove os.unlink shutil.rmtree send2trash.send2trash",
        lambda g, acts: acts.delete(g.text(0, "path")),
    ),
    **_all("os: rmdir removedirs", lambda given, acts: acts.like("rmdir", "--", given.text(0, "path"))),
    **_all("os: mkdir makedirs", lambda given, acts: acts.like("mkdir", "--", given.text(0, "name"))),
    **_all("os: rename renames replace", _like("mv", "-T")),
    **_all("shutil: copy copy2 copyfile", _like("cp")),
    **_all("open codecs.open gzip.open", _open),
    **_all("os: kill killpg", _kill),
    **_all("os: system popen", lambda given, acts: acts.shell(given.text(0, "command"))),
    **_all("subprocess: getoutput getstatusoutput", lambda given, acts: acts.shell(given.text(0, "cmd"))),
    **_all("subprocess.run subprocess.call subprocess.Popen pty.spawn", _subprocess),
    **_all("subprocess: check_call check_output", _subprocess),
    **_all("pathlib: Path PosixPath", lambda given, _: Path(joined(given.listed))),
    **_all("glob: glob iglob", lambda given, acts: list(acts.glob(given.text(0, "pathname")))),
    **_all("__import__ importlib.import_module", lambda given, _: Name(given.text(0))),
    **_all("list tuple set sorted compile vars", _first),
    **_all("str os.fspath os.path.abspath os.path.normpath", lambda given, _: given.text(0)),
    **_all("os.getenv os.environ.get", _environment),
    **_all("tempfile: mkdtemp mktemp TemporaryDirectory", _temporary),
    **_all("base64: b64decode decodebytes", _decoded(binascii.a2b_base64)),
    **_all("bytes.fromhex binascii.unhexlify", _decoded(bytes.fromhex)),
    "asyncio.create_subprocess_exec": _spawn,
    "asyncio.create_subprocess_shell": lambda given, acts: acts.shell(given.text(0, "cmd")),
    "enumerate": lambda given, acts: _zipped(Arguments([None, given.get(0)], {}), acts),
    "getattr": lambda given, _: attribute(given.get(0), given.text(1)),
    "os.chdir": lambda given, acts: acts.enter(given.text(0, "path")),
    "os.chmod": _chmod,
    "os.fork": lambda given, acts: None,
    "os.getcwd": lambda _, acts: acts.call.cwd,
    "os.listdir": _names,
    "os.open": _open_descriptor,
    "os.path.dirname": lambda given, _: os.path.dirname(given.text(0)) if known(given.text(0)) else None,
    "os.path.expanduser": lambda given, acts: acts.home(given.text(0)),
    "os.path.join": lambda given, _: joined(given.listed),
    "os.path.realpath": lambda given, acts: acts.call.target(given.text(0), follow=True).path,
    "os.truncate": lambda given, acts: acts.truncate(given.text(0, "path")),
    "pathlib.Path.cwd": lambda _, acts: Path(text_of(acts.call.cwd)),
    "pathlib.Path.home": lambda _, acts: Path(acts.home("~")),
    "shlex.quote": lambda given, _: shlex.quote(given.text(0)),
    "shlex.split": _split,
    "shutil.copytree": _like("cp", "-rT"),
    "shutil.move": _like("mv"),
    "shutil.which": _first,
    "tempfile.NamedTemporaryFile": lambda _, acts: Path(acts.temporary(), "file"),
    "tempfile.gettempdir": lambda given, acts: "/tmp",
    "tempfile.mkstemp": lambda _, acts: [0, acts.temporary()],
    "zip": _zipped,
}
