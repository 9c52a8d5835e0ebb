"""Every file that an effect hits, and whether anything else could bring it back."""

import os
import stat
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from corral.base import locations, text
from corral.evidence import git, output
from corral.evidence.world import World
from corral.model.effects import Loss

if TYPE_CHECKING:
    from corral.store.provenance import Origin

Standing = Literal[
    "scratch",
    "build output",
    "made under corral",
    "committed",
    "edited under corral",
    "uncommitted edits",
    "untracked",
    "ignored by git",
    "not in git",
    "a repository's history",
    "moved into build output",
    "git cannot tell",
    "cannot be listed",
]

HISTORY: Standing = "a repository's history"
KEPT_ELSEWHERE: tuple[Standing, ...] = ("scratch", "build output", "committed")


class File(NamedTuple):
    path: str
    status: os.stat_result
    standing: Standing


class Survey(NamedTuple):
    files: list[File]
    # False where there were too many to look at.
    complete: bool

    @property
    def size(self) -> int:
        return sum(file.status.st_size for file in self.files)

    def joined(self, other: "Survey") -> "Survey":
        files = {file.path: file for file in (*other.files, *self.files)} if other.files else None
        return Survey(list(files.values()) if files else self.files, self.complete and other.complete)

    def unique(self) -> list[File]:
        """The files that exist nowhere else. A person's come first: a question has room for only a few."""
        files = (file for file in self.files if file.standing not in KEPT_ELSEWHERE)
        return sorted(files, key=lambda file: file.standing.endswith("under corral"))

    def losses(self, workspace: str, limit: int) -> list[Loss]:
        """The first `limit` unique files. A `.git` folder counts as one."""
        found: dict[Loss, None] = {}
        for path, _, standing in self.unique():
            if len(found) == limit:
                break
            name = (path + "/").partition("/.git/")[0] + "/.git" if standing == HISTORY else path
            found[Loss(text.short_path(name, workspace), standing)] = None
        return list(found)

    def fingerprint(self) -> str:
        """Changes when a file does. Not for scratch and build output, which come and go by themselves."""
        lines = sorted(
            f"{file.path}\0{file.status.st_size} {file.status.st_mtime_ns}"
            for file in self.files
            if file.standing not in ("scratch", "build output")
        )
        return locations.sha256("\0".join(lines))


class Entry(NamedTuple):
    path: str
    status: os.stat_result
    # Set where the path alone decides it.
    standing: Standing | None = None


class Walk:
    """The files at and under some paths, without following links, until the judgement has seen enough."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.complete = True
        self._moved_in: list[str] = []

    def files(self, path: str) -> Iterator[Entry]:
        status = self.world.lstat(path)
        standing = place(path, self.world) or (HISTORY if "/.git/" in path + "/" else None)
        pending = [Entry(path, status, standing)] if status else []
        self._moved_in = list(sheltered(path, self.world))
        while pending:
            entry = pending.pop()
            if any(locations.inside(entry.path, moved) for moved in self._moved_in):
                entry = entry._replace(standing="moved into build output")
            if not stat.S_ISDIR(entry.status.st_mode):
                yield entry
                continue
            if entry.standing == "build output" and output.is_checkout(entry.path, self.world):
                entry = entry._replace(standing=None)
            try:
                pending += self._children(entry)
            except OSError:
                yield entry._replace(standing=entry.standing or "cannot be listed")

    def _children(self, folder: Entry) -> list[Entry]:
        children = []
        with os.scandir(self.world.host(folder.path)) as found:
            for child in found:
                if not self.world.spend(1):
                    self.complete = False
                    break
                path = f"{folder.path.rstrip('/')}/{child.name}"
                try:
                    status = child.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                children.append(Entry(path, status, folder.standing or self._by_name(child, path)))
        return sorted(children, key=lambda entry: entry.path, reverse=True)

    def _by_name(self, child: os.DirEntry[str], path: str) -> Standing | None:
        if child.name == ".git":
            return HISTORY if child.is_dir(follow_symlinks=False) else None
        if not (output.may_be_disposable(child.name) and output.disposable(path, self.world)):
            return None
        self._moved_in += sheltered(path, self.world)
        return "build output"


def place(path: str, world: World) -> Standing | None:
    """What is known of a path by where it lies and what it is called."""
    if world.in_scratch(path):
        return "scratch"
    return "build output" if output.disposable(path, world) else None


def hides_work(path: str, world: World) -> bool:
    """Whether what is build output by its place holds a repository, or a file that was moved there."""
    if output.root_of(path, world) is None:
        return False
    return bool(sheltered(path, world)) or world.once(
        ("repository in", path), lambda: output.holds_repository(path, world)
    )


def is_made(folder: str, world: World) -> bool:
    origin = _origins([world.host(folder)]).get(world.host(folder))
    return origin is not None and origin.made_in_last_day


def sheltered(path: str, world: World) -> list[str]:
    """Paths in or around `path` that an earlier command moved into build output from elsewhere."""
    # A move into the private /tmp is a copy and a deletion, and is judged as one.
    root = output.root_of(path, world)
    if root is None:
        return []

    def look() -> list[str]:
        from corral.store import provenance

        return [now for now, before in provenance.moved_into(root).items() if place(before, world) is None]

    moved = world.once(("sheltered", root), look)
    return [now for now in moved if locations.overlaps(now, path)]


def survey(paths: Iterable[str], world: World) -> Survey:
    paths = tuple(paths)
    return world.once(("survey", paths), lambda: _survey(paths, world))


def _survey(paths: tuple[str, ...], world: World) -> Survey:
    walk = Walk(world)
    entries = {entry.path: entry for path in paths for entry in walk.files(path)}
    unplaced = [path for path, entry in entries.items() if entry.standing is None]
    standings = _standings(unplaced, paths, world)
    files = [File(path, status, standing or standings[path]) for path, status, standing in entries.values()]
    return Survey(files, walk.complete)


def _standings(files: list[str], roots: tuple[str, ...], world: World) -> dict[str, Standing]:
    by_repository: dict[git.Repository | None, list[str]] = {}
    for path in files:
        by_repository.setdefault(git.repository(path.rpartition("/")[0], world), []).append(path)
    standings: dict[str, Standing] = {}
    for repository, members in by_repository.items():
        try:
            listing = repository.listing(_covering(roots, repository.root)) if repository else None
        except git.NoEvidence:
            standings.update(dict.fromkeys(members, "git cannot tell"))
        else:
            standings.update(_by_history(members, listing, world))
    return standings


def _covering(roots: tuple[str, ...], repository: str) -> list[str]:
    if any(locations.inside(repository, root) for root in roots):
        return [repository]
    return [root for root in roots if locations.inside(root, repository)]


def _by_history(
    paths: list[str], listing: git.Listing | None, world: World
) -> Iterator[tuple[str, Standing]]:
    states = {path: listing.state(path) if listing else None for path in paths}
    changed = [world.host(path) for path, state in states.items() if state != "clean"]
    origins = _origins(changed) if changed else {}
    for path, state in states.items():
        origin = origins.get(world.host(path))
        if listing and state == "edited":
            ours = origin is not None and _began_committed(origin, listing.blobs.get(path))
            yield path, "edited under corral" if ours else "uncommitted edits"
        elif origin and origin.made_in_last_day:
            yield path, "made under corral"
        else:
            yield path, _PLAIN[state]


def _began_committed(origin: "Origin", committed: str | None) -> bool:
    """Whether the edits under corral started from HEAD's version, so that none of a person's are mixed in."""
    return origin.made is not None or committed in origin.bases


_PLAIN: dict[git.State | None, Standing] = {
    "clean": "committed",
    "untracked": "untracked",
    "ignored": "ignored by git",
    None: "not in git",
}


def _origins(paths: list[str]) -> dict[str, "Origin"]:
    from corral.store import provenance  # SQLite is slow to load, and most commands destroy nothing.

    return provenance.lookup(paths)
