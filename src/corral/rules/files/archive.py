"""Programs that pack and unpack. Unpacking replaces files, and some delete what they have packed."""

import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase

from corral.evidence.survey import place
from corral.model.effects import Effect
from corral.rules.call import Call
from corral.rules.files import acting, arguments
from corral.rules.files.copy import moving
from corral.rules.files.write import like_git, reads_from_git
from corral.rules.options import Parsed, Spec

_TAR = (
    "-c|--create -x|--extract|--get -t|--list -r|--append -u|--update -A|--concatenate --delete -f|--file="
    " -C|--directory= -k|--keep-old-files --skip-old-files --backup=? -O|--to-stdout --to-command="
    " --strip-components= --remove-files --recursive-unlink -P|--absolute-names --exclude= -X|--exclude-from="
    " -T|--files-from= -I|--use-compress-program= -b|--blocking-factor= -g|--listed-incremental= -H|--format="
    " --transform= --owner= --group= --mode= --mtime= -N|--newer= --one-top-level=? --verbose"
)


def tar(call: Call) -> Iterator[Effect]:
    parsed = arguments(call._replace(argv=(call.argv[0], *_with_dashes(call.args))), _TAR)
    archive, folder = parsed.value("-f") or "-", "/".join(_from_last_absolute(parsed.values("-C"))) or "."
    if parsed.has("-x") and not parsed.has("-O", "--to-command"):
        yield from _untar(call, parsed, archive, folder)
    elif parsed.has("-c", "-r", "-u", "-A", "--delete") and archive != "-":
        yield from acting(call, "files.output" if parsed.has("-c") else "files.write", [archive], follow=True)
    if parsed.has("--remove-files"):
        names = [word if word.startswith("/") else f"{folder}/{word}" for word in parsed.operands]
        yield from acting(call, "files.archive-remove", names or [folder])


def _with_dashes(args: tuple[str, ...]) -> list[str]:
    """`tar czf a.tgz src` as `tar -c -z -f a.tgz src`."""
    if not args or not args[0].isalpha():
        return list(args)
    rest, words = list(args[1:]), []
    for letter in args[0]:
        words += [f"-{letter}", rest.pop(0)] if letter in "fCXTIbgHN" and rest else [f"-{letter}"]
    return words + rest


def _from_last_absolute(folders: list[str]) -> list[str]:
    return folders[max((index for index, word in enumerate(folders) if word[:1] == "/"), default=0) :]


def _untar(call: Call, parsed: Parsed, archive: str, folder: str) -> Iterator[Effect]:
    strip = parsed.value("--strip-components") or "0"
    keeps = parsed.has("-k", "--skip-old-files", "--backup", "--one-top-level") or not strip.isdecimal()
    file = call.stdin.file or archive if archive == "-" else archive
    members = [] if keeps else _members(call, file, folder)
    chosen = _chosen(members, parsed.operands)
    names = [name.split("/", int(strip))[-1] for name in chosen if name.count("/") >= int(strip)]
    from_head = reads_from_git(call, "archive") and "-C" not in call.stdin.producers[0]
    if from_head and not keeps and folder == ".":
        yield from like_git(call, "checkout", "HEAD", "--", ".")
    if parsed.has("--recursive-unlink"):
        tops = dict.fromkeys(f"{folder}/{name.removeprefix('./').partition('/')[0]}" for name in names)
        yield from acting(call, "files.archive-remove", list(tops) or [folder])
    yield from _unpacking(call, folder, names, absolute=parsed.has("-P"))


def unzip(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, "-d= -P=")
    if not parsed.operands or parsed.has("-l", "-t", "-p", "-c", "-v", "-z", "-Z"):
        return
    folder = parsed.value("-d") or "."
    members = [] if parsed.has("-n") else _members(call, parsed.operands[0], folder)
    names = members if parsed.has("-x") else _chosen(members, parsed.operands[1:])
    yield from _unpacking(
        call, folder, [name.rpartition("/")[2] for name in names] if parsed.has("-j") else names
    )


def _chosen(members: list[str], wanted: tuple[str, ...]) -> list[str]:
    patterns = [pattern for word in wanted for pattern in (word, word.rstrip("/") + "/*")]
    return [name for name in members if not patterns or any(fnmatchcase(name, one) for one in patterns)]


def _unpacking(call: Call, folder: str, names: list[str], *, absolute: bool = False) -> Iterator[Effect]:
    yield from acting(call, "files.write", [folder], follow=True)
    words = [name if absolute and name[:1] == "/" else f"{folder}/{name}" for name in names]
    yield from acting(call, "files.unpack", words)


def _members(call: Call, archive: str, folder: str) -> list[str]:
    """The files in an archive, if they could replace anything of value in `folder`."""
    world = call.world
    path, there = call.target(archive, follow=True).path, call.target(folder, follow=True).path
    if world.live or path is None or there is None or place(there, world) or not world.names(there):
        return []
    if not stat.S_ISREG(world.mode(path)) or world.scope.hiding(path):
        return []
    from corral.evidence import archives  # tarfile and zipfile are slow to import

    lister = archives.zip_names if call.name == "unzip" else archives.tar_names
    return [name for name in lister(world.host(path)) if "\0" not in name]


def zip_(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, Spec("-m|--move -b= -P= -n= -t= -Z= -sf|--show-files", abbreviate=False))
    if parsed.operands and not parsed.has("-sf"):
        yield from acting(
            call, "files.write", [word for word in parsed.operands[:1] if word != "-"], follow=True
        )
        if parsed.has("-m"):
            yield from acting(call, "files.archive-remove", parsed.operands[1:])


def seven_zip(call: Call) -> Iterator[Effect]:
    words = [word for word in call.args if not word.startswith("-")]
    if words[:1] in (["x"], ["e"]):
        folders = [word[2:] for word in call.args if word.startswith("-o")]
        yield from acting(call, "files.write", folders or ["."], follow=True)
    elif words[:1] in (["a"], ["u"], ["d"]):
        yield from acting(call, "files.write", words[1:2], follow=True)
        if "-sdel" in call.args:
            yield from acting(call, "files.archive-remove", words[2:] or ["."])


_SUFFIXES = {"gzip": ".gz", "pigz": ".gz", "bzip2": ".bz2", "xz": ".xz", "lzma": ".lzma"}
_EXPANDERS = {"gunzip": "gzip", "unpigz": "pigz", "bunzip2": "bzip2", "unxz": "xz", "unlzma": "lzma"}


def compress(call: Call) -> Iterator[Effect]:
    """The content lives on under another name, so this is a move. Only --force replaces a file."""
    spec = "-c|--stdout|--to-stdout -d|--decompress|--uncompress -f|--force -k|--keep -l|--list -t|--test"
    parsed = arguments(call, f"{spec} -S|--suffix= -T|--threads= -p|--processes=")
    if parsed.has("-c", "-l", "-t"):
        return
    suffix = parsed.value("-S") or _SUFFIXES[_EXPANDERS.get(call.name, call.name)]
    expands = call.name in _EXPANDERS or parsed.has("-d")
    words = [word for word in parsed.operands if word != "-" and word.endswith(suffix) == expands]
    pairs = [(word, word.removesuffix(suffix) if expands else word + suffix) for word in words]
    if parsed.has("-k"):
        yield from acting(
            call, "files.output" if parsed.has("-f") else "files.write", [new for _, new in pairs]
        )
    else:
        yield from moving(call, pairs, replaces=parsed.has("-f"))
