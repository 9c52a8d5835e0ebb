"""A repository's refs, stashes and index, read and written by git so that it starts nothing else."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from corral.base.locations import inside
from corral.base.text import short_path
from corral.git import readonly
from corral.linux import libc
from corral.model.scope import Scope
from corral.timeline import state

# By path, each entry as "MODE ID STAGE".
Index = dict[str, list[str]]


class Refs(NamedTuple):
    # An object's id by name. HEAD may also be "ref: NAME".
    refs: dict[str, str]
    # Newest first, each as [id, message].
    stashes: list[list[str]]


class Repository(NamedTuple):
    """One git folder. That of a linked worktree holds only its HEAD and its index."""

    scope: Scope
    git_dir: str

    def git(self, *args: str, stdin: str = os.devnull, ok: tuple[int, ...] = (0,), index: str = "") -> str:
        # The working tree is named as a folder that holds no tracked file: to write the index, git
        # would otherwise pipe files through the repository's filters.
        place = ["-C", self.git_dir, "--git-dir", self.git_dir, "--work-tree", f"{self.git_dir}/refs"]
        env = {"GIT_INDEX_FILE": index} if index else None
        return readonly.run(self.scope, [*place, *args], stdin=stdin, ok=ok, env=env)

    def feed(self, lines: Iterable[str], *args: str) -> str:
        with open(libc.memfd_create("input"), "wb") as file:
            file.write(os.fsencode("".join(lines)))
            file.flush()
            return self.git(*args, stdin=f"/proc/self/fd/{file.fileno()}")

    def _line_of(self, name: str) -> str:
        with suppress(OSError), state.opened(f"{self.git_dir}/{name}") as fd:
            return os.fsdecode(os.read(fd, 4096)).strip()
        return ""

    @property
    def exists(self) -> bool:
        return os.path.lexists(f"{self.git_dir}/HEAD")

    @property
    def common_dir(self) -> str:
        """Where the refs and objects are, which worktrees share."""
        return os.path.normpath(os.path.join(self.git_dir, self._line_of("commondir")))

    @property
    def working_tree(self) -> str:
        return os.path.dirname(os.path.normpath(os.path.join(self.git_dir, self._line_of("gitdir"))))

    def head(self) -> str:
        head = self._line_of("HEAD")
        if head != "ref: refs/heads/.invalid":  # which sends a reader to the reftable
            return head
        branch = self.git("symbolic-ref", "-q", "HEAD", ok=(0, 1)).strip()
        return f"ref: {branch}" if branch else self.git("rev-parse", "HEAD").strip()

    def refs(self) -> Refs:
        refs = {"HEAD": self.head()}
        if self.common_dir == self.git_dir:
            for line in self.git("for-each-ref", "--format=%(objectname) %(refname) %(symref)").splitlines():
                oid, name, symbolic = line.split(" ")
                refs |= {} if symbolic else {name: oid}
        return Refs(refs, self.stashes() if refs.pop("refs/stash", None) else [])

    def stashes(self) -> list[list[str]]:
        log = self.git("log", "-g", "--no-show-signature", "--format=%H %gs", "refs/stash", "--")
        return [line.split(" ", 1) for line in log.split("\n")[:-1]]

    def staged(self, index: str = "") -> set[str]:
        """The lines of its index, or of a copy of that."""
        return set(self.git("ls-files", "-z", "--stage", index=index).split("\0")[:-1])

    def holds(self, descendant: str, ancestor: str) -> bool:
        return not self.git("rev-list", "-1", ancestor, f"^{descendant}", "--")


def by_path(staged: Iterable[str]) -> Index:
    index: Index = {}
    for line in sorted(staged):
        entry, _, path = line.partition("\t")
        index.setdefault(path, []).append(entry)
    return index


def index_changes(before: set[str], after: set[str]) -> dict[str, list[list[str]]]:
    """For each path that differs, its entries before and after."""
    paths = by_path(before ^ after).keys()
    old, new = (
        by_path(line for line in lines if line.partition("\t")[2] in paths) if paths else {}
        for lines in (before, after)
    )
    return {path: [old.get(path, []), new.get(path, [])] for path in paths}


def objects_of(entries: Iterable[str]) -> list[str]:
    """A submodule's commit is another repository's."""
    return [entry.split(" ")[1] for entry in entries if not entry.startswith("160000")]


def ref_in_words(name: str) -> str:
    for prefix, kind in (("refs/heads/", "branch"), ("refs/tags/", "tag")):
        if name.startswith(prefix):
            return f"{kind} {name[len(prefix) :]}"
    return name


def where(git_dir: str, workspace: str) -> str:
    """A repository in words. Empty for the workspace's own."""
    for marker, kind in (("/worktrees/", "worktree"), ("/modules/", "submodule")):
        if marker in git_dir.partition("/.git")[2]:
            return f"{kind} {git_dir.rpartition(marker)[2]}"
    checkout = git_dir.removesuffix("/.git")
    return "" if inside(workspace, checkout) else f"repository {short_path(checkout, workspace)}"
