"""Programs that put a file under another name: cp, mv, install and ln."""

from collections.abc import Callable, Iterator

from corral.base.locations import inside
from corral.evidence.survey import place
from corral.model.effects import Effect, Target, known, placeholder
from corral.rules.call import Call
from corral.rules.engine import own_work
from corral.rules.files import acting, arguments, creation, is_folder, last_name
from corral.rules.options import Parsed

_COMMON = "-t|--target-directory= -T|--no-target-directory -S|--suffix= -b --backup=? -f|--force --verbose"
_CLOBBER = "-n|--no-clobber -i|--interactive -u --update=?"


def destinations(call: Call, parsed: Parsed) -> list[tuple[str, str]]:
    """Each source with the name that it gets."""
    sources, folder = list(parsed.operands), parsed.value("-t")
    if folder is None:
        if len(sources) < 2:
            # One unknown word may hold several.
            return [(word, word) for word in sources if not known(word)]
        last = sources.pop()
        into = len(sources) > 1 or is_folder(call, last)
        into = into or (last.endswith("/") and not is_folder(call, sources[0]))
        if parsed.has("-T") or not into:
            return [(sources[-1], last)]
        folder = last
    name = (lambda word: word) if parsed.has("--parents") else last_name
    return [(source, f"{folder.rstrip('/')}/{name(source)}") for source in sources]


def _keeps_old(parsed: Parsed) -> bool:
    backup = parsed.has("-b", "--backup") and parsed.value("--backup") not in ("none", "off")
    return backup or _may_skip(parsed)


def _may_skip(parsed: Parsed) -> bool:
    return parsed.last("-n", "-f", "-i") == "-n" or (parsed.value("--update") or "").startswith("none")


def cp(call: Call) -> Iterator[Effect]:
    spec = f"{_COMMON} {_CLOBBER} -r|-R|--recursive -a|--archive --parents --remove-destination"
    parsed = arguments(
        call, f"{spec} --no-preserve= --sparse= --attributes-only -s|--symbolic-link -l|--link"
    )
    pairs = destinations(call, parsed)
    yield from acting(call, "files.read", [source for source, _ in pairs], follow=True)
    written = []
    for source, destination in pairs:
        written += landing(call, source, destination) if parsed.has("-r", "-a") else [destination]
    keeps = _keeps_old(parsed) or parsed.has("--attributes-only") or _restores(call, pairs)
    rule = "files.write" if keeps else "files.cp"
    yield from acting(call, rule, written, follow=not parsed.has("--remove-destination"))
    for effect in acting(call, "files.cp", written, follow=True) if _restores(call, pairs) else ():
        yield own_work(effect, "puts back this command's own backup")
    for source, destination in pairs if parsed.has("-s", "-l") else ():
        _expect_link(call, source, destination, symbolic=parsed.has("-s"))


def _restores(call: Call, pairs: list[tuple[str, str]]) -> bool:
    """Whether each source is a backup that this command line took of its destination."""
    backups = call.memory.backups.items()
    paths = [(call.target(old, follow=True).path, call.target(new, follow=True).path) for old, new in pairs]
    return bool(backups) and all(
        old and any(inside(old, copy) and new == original + old[len(copy) :] for copy, original in backups)
        for old, new in paths
    )


def landing(
    call: Call, source: str, destination: str, skip: Callable[[str, str], bool] | None = None
) -> list[str]:
    """What a recursive copy writes: the files that it replaces, and the topmost new names.

    Where the source cannot be listed, that is the whole destination.
    """
    world = call.world
    origin, there = call.target(source, follow=True).path, call.target(destination, follow=True).path
    if origin is None or there is None:
        return [destination]
    if not world.is_folder(there):
        if is_folder(call, source) and not world.exists(there):
            world.new_folders.add(there)
        return [] if skip and skip(origin, there) else [destination]
    written = []
    pending = [(origin, there)]
    while pending:
        origin, there = pending.pop()
        names = world.names(origin) if world.is_folder(there) else None
        # Each name becomes a target, which costs more than a look at it.
        if names is None or not world.spend(4 * len(names)):
            written.append(there)
            continue
        pairs = ((f"{origin}/{name}", f"{there}/{name}") for name in reversed(names))
        pending += [pair for pair in pairs if not (skip and skip(*pair))]
    return written


def mv(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, f"{_COMMON} {_CLOBBER} --exchange")
    pairs = destinations(call, parsed)
    keeps = _keeps_old(parsed) or parsed.has("--exchange") or _restores(call, pairs)
    yield from moving(call, pairs, replaces=not keeps)


def moving(call: Call, pairs: list[tuple[str, str]], *, replaces: bool) -> Iterator[Effect]:
    world = call.world
    if replaces:
        # A rename onto a folder fails, unless the folder is empty.
        names = [there for _, there in pairs if not _is_real_folder(call, there)]
        yield from acting(call, "files.mv-over", names)
    targets: list[Target] = []
    for source, destination in pairs:
        origin, there = call.target(source.rstrip("/") or source), call.target(destination)
        targets += [origin, there]
        world.moved_to.update(filter(None, [there.path]))
        if origin.path and there.path:
            if link := world.link(origin.path):
                world.new_links[there.path] = link
            elif is_folder(call, source):
                world.new_folders.add(there.path)
    if targets:
        yield call.effect("files.mv", targets, definite=replaces)


def rename(call: Call) -> Iterator[Effect]:
    """Two programs have this name: util-linux's `rename OLD NEW FILE...` and Perl's `rename CODE FILE...`."""
    parsed = arguments(call, "-n|--no-act|--nono -f|--force -o|--no-overwrite -a|--all -e|-E=")
    if parsed.has("-n") or not parsed.operands:
        return
    first = parsed.operands[0]
    if parsed.has("-e") or first.startswith(("s/", "s|", "s#", "s{", "y/", "tr/", "$_")):
        yield from acting(call, "files.write", parsed.operands[not parsed.has("-e") :])
        # Perl's replaces a file only when forced.
        if parsed.has("-f"):
            yield from acting(call, "files.mv-over", [placeholder("the new names")])
    elif len(parsed.operands) > 2:
        old, new, *names = parsed.operands
        count = -1 if parsed.has("-a") else 1
        pairs = [(name, name.replace(old, new, count) if known(name + old) else name) for name in names]
        changed = [(name, there) for name, there in pairs if name != there or not known(name + old)]
        yield from moving(call, changed, replaces=not parsed.has("-o"))


def _is_real_folder(call: Call, word: str) -> bool:
    path = call.target(word).path
    return path is not None and call.world.is_folder(path)


def install(call: Call) -> Iterator[Effect]:
    parsed = arguments(
        call, f"{_COMMON} -d|--directory -m|--mode= -o|--owner= -g|--group= --strip-program= --strip"
    )
    if parsed.has("-d"):
        yield from (
            creation(call, word, folder=True) for word in parsed.operands if not is_folder(call, word)
        )
    else:
        names = [destination for _, destination in destinations(call, parsed)]
        yield from acting(call, "files.write" if _keeps_old(parsed) else "files.cp", names)


def ln(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, f"{_COMMON} -s|--symbolic -r|--relative -n|--no-dereference -i|--interactive")
    if len(parsed.operands) == 1 and not parsed.has("-t"):
        parsed = parsed._replace(operands=(*parsed.operands, "."))
    last = parsed.operands[-1] if len(parsed.operands) == 2 else ""
    if (parsed.has("-n") and _is_link(call, last)) or call.target(last).path in call.world.deleted:
        pairs = [(parsed.operands[0], parsed.operands[1])]
    else:
        pairs = destinations(call, parsed)
    forced = parsed.has("-f", "-i") and not parsed.has("-b", "--backup")
    for source, destination in pairs:
        # Repointing a symlink loses no content.
        replaces = forced and not _is_link(call, destination) and not _is_real_folder(call, destination)
        yield from acting(call, "files.ln" if replaces else "files.write", [destination])
        _expect_link(call, source, destination, symbolic=parsed.has("-s") and not parsed.has("-r"))


def _is_link(call: Call, word: str) -> bool:
    path = call.target(word).path
    return path is not None and call.world.link(path) is not None


def _expect_link(call: Call, source: str, destination: str, *, symbolic: bool) -> None:
    """A later write through the new name, even of a hard link, reaches the source."""
    there = call.target(destination).path
    content = source if symbolic and known(source) else call.target(source).path
    if there is None or content is None:
        return
    # ln fails if the name is taken, and later words then mean the old file. So assume the link only
    # where the old file is of no value.
    if not call.world.exists(there) or _is_link(call, destination) or place(there, call.world):
        call.world.new_links[there] = content
