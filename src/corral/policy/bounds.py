"""The first row of the default decisions: places that no approval opens."""

from typing import NamedTuple

from corral.base import locations, text
from corral.evidence import World, devices


class Violation(NamedTuple):
    rule: str
    # Completes "writes to PATH, which ...".
    clause: str


def violation(verb: str, path: str, world: World, *, removes: bool) -> Violation | None:
    """Why `path` is out of bounds for a verb, if it is. `removes`: the path, and all under it, goes away."""
    scope = world.scope
    own = world.once("corral's folders", lambda: (locations.state_dir(), locations.config_dir()))
    if verb != "read" and any(locations.inside(path, folder) for folder in own):
        return Violation("corral.files", "is corral's own")
    if rule := scope.hiding(path):
        return Violation("path.hidden", f"is hidden ({rule.origin})")
    if verb == "read" or (devices.is_sink(path) and verb in ("write", "overwrite")):
        return None
    if devices.is_device(path, world):
        return Violation("path.device", "is a device")
    if (rule := scope.denying(path)) and not (removes and _is_fresh_clone(path, world)):
        return Violation("path.denied", f"is a denied path ({rule.origin})")
    if _is_outside(path, world, removes):
        return Violation("path.outside", "is outside the allowed paths")
    if removes and world.is_folder(path):
        for inner, rule in scope.protected_under(path):
            name = text.short_path(inner, scope.workspace)
            return Violation("path.denied", f"holds the denied path {name} ({rule.origin})")
    return None


def _is_fresh_clone(path: str, world: World) -> bool:
    """`git clone URL template && rm -r template/.git` takes no history that was there before."""
    root = path.removesuffix("/.git")
    return root != path and root in world.new_repositories and not world.scope.denying(root)


def _is_outside(path: str, world: World, removes: bool) -> bool:
    if world.scope.writable_root(path):
        return False
    if world.in_scratch(path):
        # Who deletes in ~/.cache means the host's, not the stand-in that the sandbox shows there.
        return removes and not world.live and world.scope.in_private_cache(path)
    # A running program may try such a write, and go on when the sandbox fails it.
    return not (world.live and world.sandboxed) or (removes and world.exists(path))
