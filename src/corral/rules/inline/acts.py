"""What inline code does, in any language, as effects."""

from collections.abc import Sequence

from corral import rules
from corral.model.effects import UNKNOWN, Effect, known, placeholder
from corral.rules import engine, files, script
from corral.rules.call import Call
from corral.rules.wrappers import inside, running
from corral.shell.expansion import globs
from corral.shell.limits import deeper
from corral.shell.machine import NO_INPUT, Input
from corral.shell.state import State
from corral.shell.unknown import unmasked

# Code is parsed with this name in place of each unknown part that the shell put into it.
HOLE = "corral_unknown_"


def with_holes(code: str) -> str:
    return HOLE.join(code.split(UNKNOWN)[::2])


def literal(text: str) -> str:
    """The value of a string in the code."""
    return text.replace(UNKNOWN, "").replace(HOLE, anything("..."))


def anything(source: str) -> str:
    return placeholder(source.replace(HOLE, "...")[:80])


class Acts:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.budget = call.memory.budget
        self.effects: list[Effect] = []
        self._read: set[str] = set()

    def delete(self, *words: str) -> None:
        self._on_files("inline.delete", words)

    def read(self, word: str) -> None:
        self._read.add(self.call.target(word, follow=True).path or word)

    def overwrite(self, word: str) -> None:
        """Rewriting a file that the code has read counts as an edit, like `sed -i`."""
        was_read = (self.call.target(word, follow=True).path or word) in self._read
        self._on_files("inline.write" if was_read else "inline.overwrite", [word], follow=True)

    def truncate(self, word: str) -> None:
        self._on_files("inline.overwrite", [word], follow=True)

    def write(self, word: str) -> None:
        self._on_files("inline.write", [word], follow=True)

    def opens(self, word: str, mode: str) -> None:
        if "w" in mode and "x" not in mode and known(mode):
            self.overwrite(word)
        elif any(letter in mode for letter in "ax+") and known(mode):
            self.write(word)
        else:
            self.read(word)

    def _on_files(self, rule: str, words: Sequence[str], *, follow: bool = False) -> None:
        self.budget.spend(40 * len(words))
        self.effects += files.acting(self.call, rule, words, follow=follow)

    def like(self, *argv: str) -> None:
        """The code does what this command would."""
        self.budget.spend(100)
        effects = engine.effects(self.call._replace(argv=argv, stdin=NO_INPUT))
        self.effects += [effect._replace(argv=self.call.argv) for effect in effects]

    def shell(self, text: str, folder: str | None = None) -> None:
        self.effects += rules.of_text(text, inside(self.call, folder))

    def spawn(self, argv: Sequence[str], folder: str | None = None, stdin: str | None = None) -> None:
        call = inside(self.call, folder)
        self.effects += running(call if stdin is None else call._replace(stdin=Input(stdin)), argv)

    def enter(self, folder: str) -> None:
        self.call = inside(self.call, folder)

    def descend(self) -> None:
        """The code runs more code."""
        self.call = self.call._replace(depth=deeper(self.call.depth))

    def report(self, rule: str) -> None:
        self.effects.append(self.call.effect(rule, definite=rule != "shell.unknown-program"))

    def home(self, word: str) -> str:
        home = self.call.env.get("HOME") or anything("~")
        return home + word[1:] if word == "~" or word.startswith("~/") else word

    def variable(self, name: str) -> str:
        hidden = not known(name) or self.call.world.scope.hides_variable(name)
        return (not hidden and self.call.env.get(name)) or anything(f"${name}")

    def temporary(self) -> str:
        """A path that the code makes for itself."""
        path = f"/tmp/tmpXXX{len(self.effects)}"
        self.effects.append(files.creation(self.call, path, folder=True))
        return path

    def glob(self, pattern: str, *, hidden_too: bool = False) -> list[str]:
        if not known(pattern):
            return [pattern.replace("*", anything("*"))]
        state = State(self.call.cwd, (), options=frozenset(["globstar", *["dotglob"] * hidden_too]))
        found = globs.expand(pattern, pattern, state, script.Collector(self.call, []))
        # Where nothing matches, the pattern stands in for what may be there by then.
        return [unmasked(path).replace("**/", "") for path in found]
