"""What the earlier parts of a command line will have done to files, where later parts depend on it."""

from typing import TYPE_CHECKING

from corral.model.effects import Effect
from corral.shell.limits import MAX_BYTES, Budget

if TYPE_CHECKING:
    from corral.evidence import World

_REMOVING = ("delete", "rmdir", "unlink", "move", "permissions", "discard")
_ADDING = ("write", "overwrite", "move")


class Memory:
    def __init__(self, world: "World") -> None:
        self._world = world
        self.reset(thorough=False)

    def reset(self, *, thorough: bool) -> None:
        self.budget = Budget()
        # Whether to work out output that is slow to know, and whether any was passed over.
        self.thorough = thorough
        self.skipped = False
        # The text that the command line writes to a file, by path. It is `intact` if sure to be just that.
        self.texts: dict[str, str] = {}
        self.intact: set[str] = set()
        # Copies of programs, by their new path.
        self.programs: dict[str, str] = {}
        # What `mktemp` makes, each with the `moment` of it.
        self.temporary: dict[str, int] = {}
        self.last_temporary: str | None = None
        self._added: dict[str, set[str]] = {}
        self._removed: dict[str, int] = {}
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

    def _add(self, path: str) -> None:
        while path and path != "/":
            path, _, name = path.rpartition("/")
            names = self._added.setdefault(path or "/", set())
            if name in names:
                break
            names.add(name)

    def added_to(self, folder: str) -> set[str]:
        return self._added.get(folder, set())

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
