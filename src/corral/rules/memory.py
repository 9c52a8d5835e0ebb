"""What the earlier parts of a command line will have done to files, where later parts depend on it."""

from corral.base.locations import inside
from corral.evidence import World
from corral.model.effects import Effect
from corral.shell.limits import MAX_BYTES, Budget

_REMOVING = ("delete", "rmdir", "unlink", "move", "permissions", "discard")
_ADDING = ("write", "overwrite", "move")


class Memory:
    def __init__(self, world: World) -> None:
        self._world = world
        self.reset(thorough=False)

    def reset(self, *, thorough: bool) -> None:
        self.budget = Budget()
        # Whether to compute costly output, such as that of `find`, and whether any was skipped.
        self.thorough = thorough
        self.skipped = False
        # The text that the command line writes to each path. `intact` paths surely hold nothing else.
        self.texts: dict[str, str] = {}
        self.intact: set[str] = set()
        # Copies of programs, by their new path.
        self.programs: dict[str, str] = {}
        # The file that each path is an untouched copy of.
        self.backups: dict[str, str] = {}
        # The files of git's ignore rules that are written or removed.
        self.changed_ignores: set[str] = set()
        # What `mktemp` makes, each with the `moment` at which it does.
        self.temporary: dict[str, int] = {}
        self.last_temporary: str | None = None
        self._added: dict[str, set[str]] = {}
        self._removed: dict[str, int] = {}
        # A clock that ticks at each removal.
        self.moment = 0
        if thorough:
            self._world.start_over()

    def note(self, effect: Effect) -> None:
        self.budget.spend(10 * len(effect.targets))
        for at, target in enumerate(effect.targets):
            path = target.path or (target.pattern or "").partition("*")[0].rpartition("/")[0]
            arrives = effect.verb in _ADDING and (effect.verb != "move" or at % 2 == 1)
            if arrives and target.path:
                self._add(path)
            elif effect.verb in _REMOVING and not arrives:
                # A target that cannot be resolved may be anything: its path is "".
                self.moment += 1
                self._removed[path] = self.moment
            if effect.verb not in ("read", "permissions"):
                self.intact.discard(path)
                self._spoil_backups(path)
                if path.endswith(("/.gitignore", "/info/exclude")) and self._world.exists(path):
                    self.changed_ignores.add(path)

    def _spoil_backups(self, path: str) -> None:
        for copy in [copy for copy in self.backups if inside(copy, path or "/") or inside(path, copy)]:
            del self.backups[copy]

    def _add(self, path: str) -> None:
        while path and path != "/":
            path, _, name = path.rpartition("/")
            names = self._added.setdefault(path or "/", set())
            if name in names:
                break
            names.add(name)

    def added_to(self, folder: str) -> set[str]:
        return self._added.get(folder, set())

    def names_in(self, world: World, path: str) -> list[str] | None:
        """What a folder will hold: its files now, and those that the command line adds."""
        path = world.resolve(path, follow=True)
        if world.scope.hiding(path):
            return None
        names = world.once(("names", path), lambda: world.names(path))
        added = self.added_to(path)
        return sorted(added.union(names or ())) if added or path in world.new_folders else names

    def removed_since(self, path: str, moment: int) -> bool:
        while self._removed.get(path, 0) <= moment:
            if not path:
                return False
            path = path.rpartition("/")[0]
        return True

    def save(self, path: str, text: str, *, appends: bool, certain: bool) -> None:
        whole = self.texts.get(path, "") + text if appends else text
        self.budget.spend(len(whole) // 200)
        self.texts[path] = whole[: MAX_BYTES + 1]
        if certain and not appends:
            self.intact.add(path)


def memory_of(world: World) -> Memory:
    return world.once(Memory, lambda: Memory(world))
