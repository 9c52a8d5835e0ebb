"""An `rm -r` that has been let through loses a large folder by one rename, in place of a syscall a file.

The guard leaves empty folders for rm to remove. Where rm could do anything but delete every file, or
the guard could have a question about one, this does nothing, and rm goes file by file.
"""

import os
from contextlib import closing, suppress
from itertools import groupby
from threading import Thread

from corral.base.locations import inside
from corral.guard.files.build_output import Output
from corral.guard.files.losses import Losses
from corral.guard.files.zones import Zones
from corral.guard.intercept.paths import beside
from corral.guard.process.tree import Caller
from corral.store import provenance
from corral.timeline import open_files, state
from corral.timeline.recording import trees
from corral.timeline.recording.source import Source
from corral.timeline.recording.trees import Contents
from corral.timeline.trash.layout import Tier
from corral.timeline.trash.writer import CannotKeep

_RECURSIVE = frozenset({"-r", "-R", "-rf", "-Rf", "-fr", "-fR", "--recursive"})
_FORCE = frozenset({"-f", "--force", "--"})
# For fewer, the checks would cost more than they save.
_FEWEST = 100


class WholeFolders:
    def __init__(self, zones: Zones, output: Output, losses: Losses) -> None:
        self._zones, self._output, self._losses = zones, output, losses

    def before_rm(self, caller: Caller, args: tuple[str, ...], cwd: str) -> None:
        options = {word for word in args if word.startswith("-")}
        command = caller.process.command
        if not options & _RECURSIVE or options - _RECURSIVE - _FORCE or command.refusal or command.set_aside:
            return
        for word in args:
            path = os.path.join(cwd, word.removeprefix("./").rstrip("/"))
            if word.strip("./") and word not in options and os.path.realpath(path) == path:
                with suppress(OSError, CannotKeep):
                    self._empty(caller, path)

    def _empty(self, caller: Caller, folder: str) -> None:
        zones, command = self._zones, caller.process.command
        if zones.of(folder) != "work" or any(inside(root, folder) for root in zones.scope.allowed):
            return
        contents = trees.inspect(folder)
        if not contents or len(contents.paths) < _FEWEST or contents.has_repository:
            return
        if any(zones.of(path) != "work" for path in contents.paths) or open_files.is_in_use(folder):
            return
        source = Source(caller.syscall, self._output.root(command, folder))
        if command.step.has_touched_inside(folder):
            if command.step.drop_made(contents.files, source):
                _unlink_all(contents.files)
        elif tier := self._tier(caller, folder, contents, source):
            with beside(folder) as (parent, name):
                mode = os.lstat(name, dir_fd=parent).st_mode
                command.step.take_tree(folder, contents.sizes, tier, source)
                os.mkdir(name, mode, dir_fd=parent)

    def _tier(self, caller: Caller, folder: str, contents: Contents, source: Source) -> Tier | None:
        """None unless everything in the folder may go."""
        if source.output:
            return None if self._output.shelters_work(caller.process.command, folder) else "output"
        if contents.has_links or self._losses.approval(caller, [folder], "delete") != "judged":
            return None
        with closing(provenance.Index()) as index:
            origins = map(index.origin, contents.paths)
            return "own" if all(origin and origin.made_in_last_day for origin in origins) else "work"


def _unlink_all(paths: list[str]) -> None:
    """What the command made needs no keeping. The time is the kernel's, so two threads halve it."""
    helper = Thread(target=_unlink, args=[paths[len(paths) // 2 :]])
    helper.start()
    _unlink(paths[: len(paths) // 2])
    helper.join()


def _unlink(paths: list[str]) -> None:
    for folder, places in groupby((path.rpartition("/") for path in paths), lambda place: place[0]):
        with suppress(OSError), state.opened(folder, os.O_PATH) as fd:  # rm meets what is left
            for *_, name in places:
                os.unlink(name, dir_fd=fd)
