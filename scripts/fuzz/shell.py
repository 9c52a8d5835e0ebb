"""Fuzz the shell scanner, and the walk and the rules behind it: any text gives effects, promptly.

Nothing is run. What the scanner cannot read must never come out as allowed.

usage: python scripts/fuzz/shell.py -max_total_time=120 -timeout=20    (needs atheris)
"""

import os
import sys
import tempfile

import atheris

HOME = tempfile.TemporaryDirectory()
WORKSPACE = f"{HOME.name}/project"
os.environ.update(HOME=HOME.name, XDG_STATE_HOME=f"{HOME.name}/state")

with atheris.instrument_imports(include=["corral"]):
    import pkgutil

    import corral.rules.inline
    import corral.rules.wrappers
    import corral.shell
    from corral import rules
    from corral.evidence import World
    from corral.model.effects import UNKNOWN
    from corral.model.scope import Scope
    from corral.shell.limits import Budget, LimitError
    from corral.shell.parsing import scanner, syntax

    # Most modules are imported on demand, which would be too late to instrument them.
    for package in (corral.shell, corral.rules.inline, corral.rules.wrappers):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            __import__(module.name)

SPELLINGS = os.path.join(os.path.dirname(__file__), "../../tests/shell/spellings")


def is_broken(text: str) -> bool:
    try:
        return any(isinstance(node, syntax.Broken) for node in scanner.parse(text, Budget()).items)
    except LimitError:
        return True


def read(data: bytes) -> None:
    text = data.decode(errors="surrogateescape")
    world = World(Scope(WORKSPACE, allowed=(WORKSPACE,)), {"HOME": HOME.name, "PATH": "/usr/bin"})
    effects = rules.of_script(text, world, WORKSPACE)
    if is_broken(text):
        assert any(effect.decision in ("ask", "deny") for effect in effects)
    assert all(word.count(UNKNOWN) % 2 == 0 for effect in effects for word in effect.argv)


def seeds() -> str:
    """A corpus of the tests' own spellings."""
    folder = f"{HOME.name}/corpus"
    os.mkdir(folder)
    for name in os.listdir(SPELLINGS):
        with open(f"{SPELLINGS}/{name}") as lines:
            for number, line in enumerate(lines):
                with open(f"{folder}/{name}{number}", "w") as seed:
                    seed.write(line.split(" ", 1)[1].replace("⏎", "\n"))
    return folder


os.makedirs(f"{WORKSPACE}/src")
atheris.Setup([*sys.argv, seeds()], read)
atheris.Fuzz()
