"""Where a checkout keeps its repository and its hooks, found without running git or walking the tree."""

import os
import re
from collections.abc import Iterator

from corral.base import locations
from corral.base.locations import inside

# How messages name the origin of the rule that denies a hook.
HOOKS = "git's hooks"
# The socket of git's file system monitor, which only tells which files have changed.
FSMONITOR_SOCKET = "/fsmonitor--daemon.ipc"
# Where jj keeps its git repository if there is no `.git`.
JJ_STORE = ".jj/repo/store/git"
# These can name programs, or another repository, for the host's jj.
_JJ_SETTINGS = (".jj/repo/config.toml", ".jj/workspace-config.toml", ".jj/repo/store/git_target")
_LARGEST_FILE = 1 << 20
_MOST_INCLUDES = 50


def checkout_around(workspace: str) -> str | None:
    """The nearest folder with a `.git`, from the workspace upward. The search ends below the shared ones."""
    folder = workspace
    while not os.path.lexists(f"{folder}/.git"):
        folder = os.path.dirname(folder)
        if folder in ("/", "/tmp", locations.home()):
            return None
    return folder


def repository(checkout: str) -> str | None:
    """The real path of the folder that has a checkout's objects and refs."""
    dot_git = f"{checkout}/.git"
    if os.path.isdir(dot_git) and not os.path.islink(dot_git):
        return dot_git
    if os.path.isdir(dot_git):
        folder = os.path.realpath(dot_git)
    elif (named := _named_folder(checkout)) and inside(named, checkout):
        folder = named
    else:
        return linked_repository(checkout)
    return folder if os.path.isfile(f"{folder}/HEAD") and not inside(checkout, folder) else None


def linked_repository(checkout: str) -> str | None:
    """The repository of a linked worktree or a submodule, whose `.git` is a file.

    That file could name any folder, so the folder has to point back.
    """
    folder = _named_folder(checkout)
    if folder is None or inside(folder, checkout):
        return None
    parent = os.path.dirname(folder)
    if os.path.basename(parent) == "worktrees":
        points_back = _follow(folder, _read(f"{folder}/gitdir")) == f"{checkout}/.git"
        common = os.path.dirname(parent)
        return common if points_back and os.path.isfile(f"{common}/HEAD") else None
    worktrees = _values(_read(f"{folder}/config"), "worktree")
    return folder if any(_follow(folder, path) == checkout for path in worktrees) else None


def submodules(checkout: str) -> Iterator[str]:
    for path in _values(_read(f"{checkout}/.gitmodules"), "path"):
        submodule = _follow(checkout, path)
        if submodule != checkout and inside(submodule, checkout):
            yield submodule
            yield from submodules(submodule)


def hook_paths(workspace: str) -> Iterator[str]:
    """The folders that the host's git takes hooks from, and the hooks there that are symlinks."""
    checkout = checkout_around(workspace)
    if checkout is None or (common := repository(checkout)) is None:
        return
    folders = [f"{common}/hooks"]
    for _, text in _configuration(checkout, common):
        folders += [_spelled(checkout, value) for value in _values(text, "hookspath")]
    for folder in folders:
        yield folder
        if os.path.basename(folder) == "_":  # husky's hooks run the scripts one folder up
            yield os.path.dirname(folder)
        try:
            with os.scandir(folder) as entries:
                yield from (entry.path for entry in entries if entry.is_symlink())
        except OSError:
            pass


def trusted_paths(workspace: str) -> Iterator[tuple[str, str]]:
    """What the host's git or jj runs or obeys, each with what it is. A path may lead through symlinks."""
    if os.path.isdir(f"{workspace}/.jj"):
        yield from ((f"{workspace}/{name}", "jj's settings") for name in _JJ_SETTINGS)
        if os.path.isdir(f"{workspace}/{JJ_STORE}"):
            yield f"{workspace}/{JJ_STORE}", "jj's repository"
    checkout = checkout_around(workspace)
    if checkout is None or (common := repository(checkout)) is None:
        return
    yield from ((path, "git's repository") for path in (f"{checkout}/.git", common))
    yield from ((path, HOOKS) for path in hook_paths(workspace))
    yield from ((path, "git's configuration") for path, _ in _configuration(checkout, common))


def _configuration(checkout: str, common: str) -> Iterator[tuple[str, str]]:
    """The path and text of each file that git may read, whatever the conditions on its includes."""
    files = [
        f"{common}/config",
        f"{_named_folder(checkout) or common}/config.worktree",
        f"{locations.home()}/.gitconfig",
        f"{os.path.dirname(locations.config_dir())}/git/config",
        "/etc/gitconfig",
    ]
    for path in files:
        text = _read(path).removeprefix("\ufeff")
        yield path, text
        if "[include" in text.lower():
            for section in re.findall(r"(?ims)^\s*\[include.*?(?=^\s*\[|\Z)", text):
                named = (_spelled(os.path.dirname(path), value) for value in _values(section, "path"))
                files += [file for file in named if file not in files and len(files) < _MOST_INCLUDES]


def _named_folder(checkout: str) -> str | None:
    pointer = _read(f"{checkout}/.git")
    return _follow(checkout, pointer.removeprefix("gitdir: ")) if pointer.startswith("gitdir: ") else None


def _values(config: str, key: str) -> Iterator[str]:
    """The values of a key, given in lower case, in any section."""
    for line in config.replace("\0", "").splitlines():
        name, _, value = line.partition("=")
        if name.rpartition("]")[2].strip().lower() == key:
            # Outside quotes, `#` and `;` start a comment.
            uncommented = re.sub(r'("(?:\\.|[^"])*")|[#;].*', r"\1", value).strip()
            if unquoted := re.sub(r'\\(.)|"', r"\1", uncommented):
                yield unquoted


def _spelled(folder: str, path: str) -> str:
    return os.path.normpath(os.path.join(folder, os.path.expanduser(path)))


def _follow(folder: str, path: str) -> str:
    return os.path.realpath(os.path.join(folder, path.rstrip("\r\n").replace("\0", "")))


def _read(path: str) -> str:
    try:
        # A command may have left a FIFO here.
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            return os.fsdecode(os.read(fd, _LARGEST_FILE))
        finally:
            os.close(fd)
    except OSError:
        return ""
