"""Join the shell walk to the catalogue: each command that it finds becomes effects."""

import os
from typing import TYPE_CHECKING

from corral.model.effects import Effect, known, placeholder
from corral.rules import engine, registry
from corral.rules.call import Call, Input
from corral.rules.memory import Memory
from corral.shell.unknown import TOO_MANY, unmasked

if TYPE_CHECKING:
    from corral.evidence import World
    from corral.shell.machine import Command

# Once it runs, the guard cannot see these for what they are. So a guess is reason enough to ask.
_NEVER_SEEN = ("shell.download", "shell.fork-bomb")
_STDIN = ("/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")
TOO_MANY_WORDS = unmasked(TOO_MANY)


def memory(world: "World") -> Memory:
    return world.once(Memory, lambda: Memory(world))


def follow(text: str, shell: Call, effects: list[Effect], options: frozenset[str] = frozenset()) -> None:
    """Add to `effects` as they are found, so that they outlast a LimitError."""
    from corral.shell import walk
    from corral.shell.machine import NO_INPUT, Command

    stdin = NO_INPUT if shell.stdin == NO_INPUT else shell.stdin
    walk.follow(
        text,
        Command(shell.argv, shell.cwd, shell.env, stdin, shell.certain, shell.depth),
        Judge(shell, effects),
        options,
    )


def start(call: Call) -> list[Effect]:
    """The effects of starting a program."""
    if not call.argv:
        return []
    remembered = memory(call.world)
    is_listed = bool(registry.entries(call.name))
    remembered.budget.spend(15 + len(call.args) * (25 if is_listed else 1))
    effects = [_running(call), *engine.effects(call)]
    if not is_listed and _may_be_disguised(call, remembered):
        from corral.rules.wrappers import disguises

        effects += disguises.effects(call)
    if is_listed and any(TOO_MANY_WORDS in word for word in call.args):
        effects.append(call.effect("shell.too-complex", definite=False))
    for effect in effects:
        if effect.targets and effect.argv == call.argv:
            remembered.note(effect)
    if call.name in ("cp", "ln", "mv", "install", "curl", "wget", "tee") and len(effects) > 1:
        from corral.rules.wrappers import disguises

        disguises.remember(call, effects[1:])
    return effects


def _may_be_disguised(call: Call, remembered: Memory) -> bool:
    if not known(call.name) or remembered.programs or remembered.texts:
        return True
    path = call.target(call.argv[0]).path if "/" in call.argv[0] else None
    return path is not None and call.world.link(path) is not None


def supplied_text(call: Call, word: str) -> str | None:
    """What a script file holds, if that is not on the disk but comes from the command line itself."""
    from corral.rules.wrappers import shells

    if word in _STDIN:
        return shells.piped_text(call)
    # What is fed to another machine comes from this one.
    path = call.world.target(word, call.cwd, True).path
    text = memory(call.world).texts.get(word if word.startswith("/dev/fd/") else path or "")
    if word.startswith(("/dev/fd/", "/proc/self/fd/")):
        return text if text is not None else placeholder(word)
    # What some program generates is a script like any other, and left to the guard.
    return None if text is None or (shells.is_opaque(text) and not shells.is_download(text)) else text


def _running(call: Call) -> Effect:
    return Effect("run", "run", "reversible", call.argv, decision="allow")


class Judge:
    """The `shell.machine.Machine` that judges."""

    def __init__(self, shell: Call, effects: list[Effect]) -> None:
        self._world = shell.world
        self._remote = shell.remote
        self._effects = effects
        self._memory = memory(shell.world)
        self.budget = self._memory.budget
        self.one_shot = shell.world.sandboxed or shell.depth > 0

    def _call(self, command: "Command") -> Call:
        argv, cwd, env, stdin, certain, depth, _ = command
        return Call(argv, cwd, self._world, env, Input(*stdin), self._remote, depth, certain)

    def _add(self, effects: list[Effect], command: "Command") -> None:
        if self._remote:  # which the guard never sees
            effects = [each._replace(definite=True) for each in effects]
        elif not command.certain or not all(map(known, command.argv)):
            effects = [each._replace(definite=each.rule in _NEVER_SEEN) for each in effects]
        if command.absent:
            effects = [self._sparing(command, each) for each in effects]
        self._effects += effects

    def _sparing(self, command: "Command", effect: Effect) -> Effect:
        """A file that is there now will have gone, or the test would have kept the command from running."""
        if effect.verb != "overwrite":
            return effect
        self.budget.spend(20 * len(command.absent))
        tested = (self.physical(path) for find in command.absent if (path := find()))
        paths = [path for path in tested if not self._world.is_folder(path)]
        targets = (each._replace(made=True) if each.path in paths else each for each in effect.targets)
        return effect._replace(targets=tuple(targets))

    def run(self, command: "Command") -> None:
        self._add(start(self._call(command)), command)

    def note(self, command: "Command") -> None:
        self._add([_running(self._call(command))], command)

    def redirect(self, command: "Command", operator: str, word: str) -> None:
        if word != "/dev/null":
            from corral.rules import files

            effects = list(files.redirection(self._call(command), operator, word))
            for effect in effects:
                self._memory.note(effect)
            self._add(effects, command._replace(argv=(word,)))

    def object_to(self, command: "Command", rule: str, detail: str = "") -> None:
        effect = self._call(command).effect(rule, definite=rule in _NEVER_SEEN or bool(self._remote))
        self._effects.append(effect._replace(reason=f"{effect.reason}: {detail}") if detail else effect)

    def output(self, command: "Command") -> str | None:
        from corral.rules import outputs

        return outputs.of(self._call(command))

    def save(self, command: "Command", word: str, text: str, *, appends: bool) -> None:
        if path := self._call(command).target(word, follow=True).path:
            self._memory.save(path, text, appends=appends, certain=command.certain)

    def pipe(self, text: str) -> str:
        path = f"/dev/fd/{63 + len(self._memory.texts)}"
        self._memory.save(path, text, appends=False, certain=True)
        return path

    def script(self, command: "Command", word: str) -> str | None:
        return supplied_text(self._call(command), word)

    def makes_folders(self, command: "Command") -> dict[str, int]:
        call = self._call(command)
        flags = {word for word in call.args if word.startswith("-")}
        paths = [call.target(word, follow=True).path for word in call.args if word not in flags]
        sure = [path for path in paths if path and self._can_make(path, with_parents=bool(flags))]
        if len(sure) < len(paths) or not flags <= {"-p", "--parents", "-pv", "-vp"}:
            return {}
        return dict.fromkeys(sure, self._memory.moment)

    def _can_make(self, path: str, *, with_parents: bool) -> bool:
        world = self._world
        if world.scope.access(path) not in ("allowed", "scratch"):
            return False
        if world.exists(path) and not self._memory.removed_since(path, 0):
            return with_parents and world.is_folder(path)
        parent = os.path.dirname(path)
        while (
            with_parents
            and parent != "/"
            and not world.exists(parent)
            and parent not in self._memory.temporary
        ):
            parent = os.path.dirname(parent)
        return self.can_enter(parent, None)

    def can_enter(self, path: str, made: int | None) -> bool:
        if self._remote:
            return False
        world, path = self._world, self.physical(path)
        made = self._memory.temporary.get(path) if made is None else made
        if made is not None:
            return not self._memory.removed_since(path, made)
        if path == "/tmp":
            return True
        there = (
            world.is_folder(path) and os.access(world.host(path), os.X_OK) and not world.scope.hiding(path)
        )
        return there and not self._memory.removed_since(path, 0)

    def physical(self, path: str) -> str:
        return os.path.normpath(path) if self._remote else self._world.resolve(path, follow=True)

    def names_in(self, path: str) -> list[str] | None:
        return None if self._remote else names_in(self._world, path)


def names_in(world: "World", path: str) -> list[str] | None:
    """What a folder will hold: what it does now, and what the command line puts there."""
    path = world.resolve(path, follow=True)
    if world.scope.hiding(path):
        return None
    names = world.once(("names", path), lambda: world.names(path))
    added = memory(world).added_to(path)
    if added or path in world.new_folders:
        return sorted(added.union(names or ()))
    return names
