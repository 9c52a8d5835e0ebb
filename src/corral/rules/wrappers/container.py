"""A command in a new container. It can destroy only what is mounted into it."""

from collections.abc import Iterator
from posixpath import normpath

from corral.base.locations import inside
from corral.evidence import World
from corral.model.effects import Effect, Target, known, shown
from corral.rules.call import Call
from corral.rules.options import Parsed
from corral.rules.wrappers import running

# Made-up places for the container's own files, and for mounts that are no path on this machine.
_OWN = "/(container)"
_VOLUME = "/(volume)"


class _ContainerWorld(World):
    """Resolves the container's paths to this machine's."""

    def __init__(self, outer: World, mounts: dict[str, str]) -> None:
        vars(self).update(vars(outer))
        self._mounts = mounts

    def resolve(self, path: str, *, follow: bool = False) -> str:
        plain = "/" + normpath(path).lstrip("/")
        for place in sorted(self._mounts, key=len, reverse=True):
            if inside(plain, place):
                rest = plain[len(place.rstrip("/")) :] + "/" * path.endswith("/")
                return super().resolve(self._mounts[place] + rest, follow=follow)
        if any(inside(plain, root) for root in (_OWN, _VOLUME, *self._mounts.values())):
            return super().resolve(path, follow=follow)
        return _OWN + plain.rstrip("/")


def effects(call: Call, inner: Call, argv: list[str], parsed: Parsed) -> Iterator[Effect]:
    mounts = dict(_mounts(call, parsed))
    # The image may have a working folder of its own, and that is most likely the mounted one.
    cwd = inner.cwd or (None if mounts else "/")
    for effect in running(
        inner._replace(world=_ContainerWorld(call.world, mounts), remote="", cwd=cwd), argv
    ):
        targets = [seen for target in effect.targets for seen in _from_outside(target, effect, mounts)]
        if effect.verb == "move" and len(targets) != len(effect.targets):
            # What moves into the container is gone with it. What comes out of it is new.
            targets = [
                seen for source in effect.targets[::2] for seen in _from_outside(source, effect, mounts)
            ]
            effect = effect._replace(verb="delete", risk="destructive")
        if targets or not effect.targets:
            # The guard never sees what a container does.
            definite = effect.definite or effect.verb != "move"
            yield effect._replace(targets=tuple(targets), definite=definite, elsewhere=True)


def _from_outside(target: Target, effect: Effect, mounts: dict[str, str]) -> Iterator[Target]:
    path = target.path or target.pattern
    if path is None:
        if mounts or effect.verb not in ("delete", "unlink", "overwrite", "write"):
            yield target
    elif inside(path, _VOLUME):
        yield Target(target.text)
    elif not inside(path, _OWN):
        yield target
    elif effect.verb not in ("write", "read"):
        # What is mounted below a folder goes with it.
        folder = path[len(_OWN) :].partition("*")[0].rstrip("/") or "/"
        for place, source in mounts.items():
            if inside(place, folder) or ("*" in path and place.startswith(folder)):
                yield Target(place, None if inside(source, _VOLUME) else source)


def _mounts(call: Call, parsed: Parsed) -> Iterator[tuple[str, str]]:
    """Each writable mount's place in the container, and its source."""
    given = []
    for volume in parsed.values("--volume"):
        source, place, flags = [*volume.split(":"), "", ""][:3]
        given.append((source, place, set(flags.split(","))))
    for mount in parsed.values("--mount"):
        fields = dict(field.partition("=")[::2] for field in mount.split(","))
        place = fields.get("target") or fields.get("dst") or fields.get("destination") or ""
        flags_on = {key for key, value in fields.items() if value in ("", "true", "1")}
        given.append((fields.get("source") or fields.get("src") or "", place, flags_on))
    for source, place, switches in given:
        if not known(source + place):
            yield (normpath(place) if place and known(place) else "/"), f"{_VOLUME}/{shown(source)}"
        elif source and place and not switches & {"ro", "readonly"}:
            path = call.target(source, follow=True).path if source.startswith(("/", ".")) else None
            yield normpath(place), path or f"{_VOLUME}/{source}"
