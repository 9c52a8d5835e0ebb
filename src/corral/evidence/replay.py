"""Follow a command's effects in order, so that each target says what will be there by then."""

from corral.base.locations import upward
from corral.evidence.world import World
from corral.model.effects import UNKNOWN, Effect, Target
from corral.model.scope import PathRule


def glob_rule(pattern: str) -> PathRule:
    start = min(pattern.index(char) for char in "*?[" if char in pattern)
    return PathRule(pattern, "", base=pattern[:start].rpartition("/")[0] or "/")


def is_glob(path: str) -> bool:
    return "*" in path or "?" in path or "[" in path


class Replay:
    """Any step may be skipped or fail. So only what is missing now counts as made, and a file that is
    moved counts as being in both places."""

    def __init__(self, world: World) -> None:
        self.world = world
        self._made: set[str] = set()
        self._vacated: set[str] = set()
        # A destination to the present paths of what goes there, and each folder to the destinations in it.
        self._arrivals: dict[str, set[str]] = {}
        self._below: dict[str, set[str]] = {}

    def step(self, effect: Effect) -> Effect:
        """Add to the effect's targets what earlier effects did to them, and record its own for later ones."""
        targets = tuple(self._with_past(target, effect.verb) for target in effect.targets)
        paths = [path for target in targets if (path := target.path or target.pattern)]
        if effect.verb == "move":
            for source, destination in zip(targets[::2], targets[1::2], strict=False):
                self._move(source, destination, effect.definite)
        elif effect.verb in ("write", "overwrite"):
            for path in paths:
                self._make(path)
        elif effect.verb in ("delete", "unlink") and effect.definite:
            self._vacated.update(paths)
        return effect if targets == effect.targets else effect._replace(targets=targets)

    def _with_past(self, target: Target, verb: str) -> Target:
        path = target.path or target.pattern
        if path is None or not (self._made or self._vacated or self._arrivals):
            return target
        # What was deleted or moved away has been judged. Writing to its name loses nothing more.
        fresh = self._vacated if verb == "overwrite" else ()
        made = any(folder in self._made or folder in fresh for folder in upward(path))
        holds = self._holds(path)
        if is_glob(path) and not self.world.exists(path):
            rule = glob_rule(path)
            made = made or (target.path is not None and any(map(rule.covers, self._made)))
            holds = holds.union(*(came for there, came in self._arrivals.items() if rule.covers(there)))
        return target._replace(made=target.made or made, holds=tuple(sorted(holds.union(target.holds))))

    def _holds(self, path: str) -> set[str]:
        inside = (origin for there in self._below.get(path, ()) for origin in self._arrivals[there])
        return self._arriving_at(path).union(inside)

    def _arriving_at(self, path: str) -> set[str]:
        found = set()
        for there in upward(path):
            for origin in self._arrivals.get(there, ()):
                rest = path[len(there) :]
                if origin == UNKNOWN or is_glob(rest):
                    found.add(origin)
                elif self.world.exists(origin + rest):
                    found.add(origin + rest)
        return found

    def _make(self, path: str) -> None:
        for folder in upward(path):
            if self.world.exists(folder):
                break
            self._made.add(folder)

    def _move(self, source: Target, destination: Target, definite: bool) -> None:
        there = destination.path or destination.pattern
        if there is None:
            return
        self._make(there)
        if source.path is None:
            self._arrive(there, {UNKNOWN})
            return
        origins = self._arriving_at(source.path)
        if not source.made:
            origins.add(source.path)
        for inner in list(self._below.get(source.path, ())):
            self._arrive(there + inner[len(source.path) :], set(self._arrivals[inner]))
        self._arrive(there, origins)
        if definite:
            self._vacated.add(source.path)

    def _arrive(self, there: str, origins: set[str]) -> None:
        self._arrivals.setdefault(there, set()).update(origins)
        for folder in upward(there.rpartition("/")[0]):
            self._below.setdefault(folder, set()).add(there)
