"""Join the shell walk to the catalogue: each command that it finds becomes effects."""

import os

from corral.base.locations import overlaps
from corral.model.effects import Effect, known
from corral.rules import engine, files, outputs, registry, supplied
from corral.rules.call import Call
from corral.shell import walk
from corral.shell.machine import Command
from corral.shell.unknown import TOO_MANY, unmasked

# The guard cannot recognise these at run time, so they ask even where they rest on a guess.
_NEVER_SEEN = ("shell.download", "shell.fork-bomb")
TOO_MANY_WORDS = unmasked(TOO_MANY)


def follow(text: str, shell: Call, effects: list[Effect], options: frozenset[str] = frozenset()) -> None:
    """Append to `effects`, so that those found before a LimitError are kept."""
    command = Command(shell.argv, shell.cwd, shell.env, shell.stdin, shell.certain, shell.depth)
    walk.follow(text, command, Collector(shell, effects), options)


def start(call: Call) -> list[Effect]:
    """The effects of starting a program."""
    if not call.argv:
        return []
    entries = registry.entries(call.name)
    # An empty entry only says that the program is no wrapper.
    is_listed = any(map(any, entries))
    call.memory.budget.spend(15 + len(call.args) * (25 if is_listed else 1))
    effects = [_running(call), *engine.effects(call)]
    if _is_supplied(call) if is_listed else _may_be_disguised(call):
        effects += engine.function("wrappers.disguises.effects")(call)
    if not entries and call.args:
        effects += engine.function("wrappers.unlisted.effects")(call)
    if is_listed and any(TOO_MANY_WORDS in word for word in call.args):
        effects.append(call.effect("shell.too-complex", definite=False))
    for effect in effects:
        if effect.targets and effect.argv == call.argv:
            call.memory.note(effect)
    if call.name in supplied.FILLING:
        supplied.remember(call, effects[1:])
    return effects


def _is_supplied(call: Call) -> bool:
    """Whether the command line itself wrote this file, which only has a known program's name."""
    path = call.target(call.argv[0]).path if "/" in call.argv[0] else None
    return path in call.memory.texts or path in call.memory.programs


def _may_be_disguised(call: Call) -> bool:
    if not known(call.name) or call.memory.programs or call.memory.texts:
        return True
    path = call.target(call.argv[0]).path if "/" in call.argv[0] else None
    return path is not None and call.world.link(path) is not None


def _running(call: Call) -> Effect:
    return Effect("run", "run", "reversible", call.argv, decision="allow")


class Collector:
    """The `shell.machine.Machine` that collects effects."""

    def __init__(self, shell: Call, effects: list[Effect]) -> None:
        self._world = shell.world
        self._remote = shell.remote
        self._effects = effects
        self._memory = shell.memory
        self.budget = self._memory.budget
        self.one_shot = shell.world.sandboxed or shell.depth > 0

    def _call(self, command: Command) -> Call:
        argv, cwd, env, stdin, certain, depth, _, succeeded, _ = command
        return Call(argv, cwd, self._world, env, stdin, self._remote, depth, certain, succeeded)

    def _add(self, effects: list[Effect], command: Command) -> None:
        if self._remote:  # The guard cannot settle a guess on another machine.
            effects = [each._replace(definite=True) for each in effects]
        elif not command.certain or not all(map(known, command.argv)):
            effects = [each._replace(definite=each.rule in _NEVER_SEEN) for each in effects]
        if command.absent:
            effects = [self._sparing(command, each) for each in effects]
        if command.astray and self._world.guarded:
            # Else `tar xf a.tgz; cd a; make; cd ..; touch f` would be refused for a write to the parent.
            effects = [each for each in effects if not self._is_out_of_reach(each)]
        self._effects += effects

    def _is_out_of_reach(self, effect: Effect) -> bool:
        """Whether the sandbox stops all of it: no target lies in an allowed path, or around one."""
        roots = (*self._world.scope.allowed, "/tmp")
        paths = [each.path for each in (effect.targets[1::2] if effect.verb == "move" else effect.targets)]
        return bool(paths) and all(path and not any(overlaps(path, root) for root in roots) for path in paths)

    def _sparing(self, command: Command, effect: Effect) -> Effect:
        """After `[ -f x ] ||`, writing to x replaces nothing: the command runs only if x is missing."""
        if effect.verb != "overwrite":
            return effect
        self.budget.spend(20 * len(command.absent))
        tested = (self.physical(path) for find in command.absent if (path := find()))
        paths = [path for path in tested if not self._world.is_folder(path)]
        targets = (each._replace(made=True) if each.path in paths else each for each in effect.targets)
        return effect._replace(targets=tuple(targets))

    def run(self, command: Command) -> None:
        self._add(start(self._call(command)), command)

    def note(self, command: Command) -> None:
        self._add([_running(self._call(command))], command)

    def redirect(self, command: Command, operator: str, word: str) -> None:
        if word != "/dev/null":
            effects = list(files.redirection(self._call(command), operator, word))
            for effect in effects:
                self._memory.note(effect)
            self._add(effects, command._replace(argv=(word,)))

    def report(self, command: Command, rule: str, detail: str = "") -> None:
        effect = self._call(command).effect(rule, definite=rule in _NEVER_SEEN or bool(self._remote))
        self._effects.append(effect._replace(reason=f"{effect.reason}: {detail}") if detail else effect)

    def output(self, command: Command) -> str | None:
        return outputs.of(self._call(command))

    def save(self, command: Command, word: str, text: str, *, appends: bool) -> None:
        call = self._call(command)
        if path := call.target(word, follow=True).path:
            if supplied.is_opaque(text) and (call.argv[:1] == ("ssh",) or supplied.reads_download(call)):
                text = supplied.DOWNLOADED
            self._memory.save(path, text, appends=appends, certain=command.certain)

    def pipe(self, text: str) -> str:
        path = f"/dev/fd/{63 + len(self._memory.texts)}"
        self._memory.save(path, text, appends=False, certain=True)
        return path

    def script(self, command: Command, word: str) -> str | None:
        return supplied.file_text(self._call(command), word)

    def makes_folders(self, command: Command) -> dict[str, int]:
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
        return None if self._remote else self._memory.names_in(self._world, path)
