"""rsync and scp: copies that may cross to another host, and may delete what the source lacks."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from corral.model.effects import UNKNOWN, Effect, Target, placeholder, shown
from corral.rules.call import Call
from corral.rules.files import acting, arguments, is_folder, last_name
from corral.rules.files.copy import landing, moving
from corral.rules.options import Parsed, Spec

_RSYNC = Spec(
    "-n|--dry-run --list-only -r|--recursive -a|--archive -d|--dirs -R|--relative -b|--backup"
    " -I|--ignore-times -c|--checksum -e|--rsh= -f|--filter= -B|--block-size= -T|--temp-dir="
    " -M|--remote-option="
    " --exclude= --include= --exclude-from= --include-from= --files-from= --rsync-path= --backup-dir="
    " --suffix= --chmod= --chown= --timeout= --port= --bwlimit= --max-size= --min-size= --max-delete="
    " --link-dest= --copy-dest="
    " --compare-dest= --partial-dir= --log-file= --out-format= --password-file= --info= --debug= --usermap="
    " --groupmap= --compress-level= --modify-window= --only-write-batch= --write-batch= --read-batch=",
    abbreviate=False,
)


def _on_another_host(word: str) -> bool:
    written = "x".join(word.split(UNKNOWN)[::2])
    return ":" in written.partition("/")[0]


def _local_name(word: str) -> str:
    return last_name(word.partition(":")[2] if _on_another_host(word) else word)


def scp(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, "-P= -i= -o= -F= -l= -c= -S= -J= -D= -X=")
    if len(parsed.operands) < 2:
        return
    *sources, destination = parsed.operands
    if _on_another_host(destination):
        yield call.effect("files.upload", [Target(shown(destination))])
    else:
        into = is_folder(call, destination)
        names = [f"{destination}/{_local_name(source)}" if into else destination for source in sources]
        yield from acting(call, "files.sync", names, follow=True)


def rsync(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, _RSYNC)
    if len(parsed.operands) < 2 or parsed.has("-n", "--list-only", "--only-write-batch"):
        return
    *sources, destination = parsed.operands
    deletes = any(flag.names[0] == "--del" or flag.names[0].startswith("--delete") for flag in parsed.flags)
    takes = parsed.has("--remove-source-files", "--remove-sent-files")
    if _on_another_host(destination):
        yield call.effect("files.upload-delete" if deletes else "files.upload", [Target(shown(destination))])
        yield from acting(call, "files.sync-delete", sources if takes else [])
        return
    keeps = parsed.has("-b", "--backup-dir")
    pairs = [(source, _destination(call, parsed, source, destination)) for source in sources]
    for source, there in pairs:
        origin = placeholder("") if _on_another_host(source) else source
        if deletes and not keeps:
            yield from acting(call, "files.sync-delete", _extraneous(call, parsed, origin, there))
        rule = "files.write" if keeps or parsed.has("--ignore-existing") else "files.sync"
        yield from acting(call, rule, landing(call, origin, there, _skipping(call, parsed)))
        if takes and _on_another_host(source):
            yield call.effect("files.upload-delete", [Target(shown(source))])
    if takes:
        yield from moving(call, [pair for pair in pairs if not _on_another_host(pair[0])], replaces=False)


def _destination(call: Call, parsed: Parsed, source: str, destination: str) -> str:
    if parsed.has("-R"):
        return f"{destination}/{source.rpartition('/./')[2].lstrip('/')}"
    if source.endswith(("/", "/.")) or source == ".":
        return destination
    into = len(parsed.operands) > 2 or destination.endswith("/")
    into = into or is_folder(call, destination) or is_folder(call, source)
    return f"{destination.rstrip('/')}/{_local_name(source)}" if into else destination


def _excluded(parsed: Parsed, path: str) -> bool:
    """Only a plain name counts. With other filters more may seem to be hit than is, never less."""
    if parsed.has("--include", "--include-from", "-f"):
        return False
    name = path.rpartition("/")[2]
    return any(fnmatchcase(name, pattern.rstrip("/")) for pattern in parsed.values("--exclude"))


def _skipping(call: Call, parsed: Parsed) -> Callable[[str, str], bool]:
    def skips(origin: str, there: str) -> bool:
        old, new = call.world.lstat(there), call.world.lstat(origin)
        comparable = not call.world.is_folder(there) and not parsed.has("-I", "-c")
        # rsync's own quick check.
        same = old and new and (old.st_size, old.st_mtime_ns) == (new.st_size, new.st_mtime_ns)
        return bool(comparable and same) or _excluded(parsed, origin)

    return skips


def _extraneous(call: Call, parsed: Parsed, source: str, destination: str) -> list[str]:
    """What the destination has and the source has not."""
    world = call.world
    origin, there = call.target(source, follow=True).path, call.target(destination, follow=True).path
    if there is None:
        return [destination]
    if not world.is_folder(there):
        # By then the command may have put something there.
        return [there] if there in world.new_folders else []
    if origin is None or not world.is_folder(origin):
        return [there]
    all_go = parsed.has("--delete-excluded")
    if all_go and parsed.has("-f", "--exclude-from", "--include", "--include-from"):
        return [there]
    found = []
    pending = [(origin, there)]
    while pending:
        origin, there = pending.pop()
        names = world.names(there)
        if names is None or not world.spend(len(names)):
            found.append(there)
            continue
        for old, new in ((f"{there}/{name}", f"{origin}/{name}") for name in names):
            if _excluded(parsed, old):
                found += [old] if all_go else []
            elif world.is_folder(old) and world.is_folder(new):
                pending.append((new, old))
            elif world.is_folder(old) or not world.exists(new):
                found.append(old)
    return found
