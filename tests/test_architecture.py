"""The shape of the code: imports point one way, and an ordinary command imports little."""

import ast
import json
import sys
from pathlib import Path

import pytest

import corral

PACKAGE = Path(corral.__file__).parent
# Each may import only those before it.
LAYERS = [
    *(
        "errors",
        "text",
        "places",
        "cache",
        "diagnostics",
        "effects",
        "scope",
        "policy.model",
        "shell",
    ),
    *("store", "evidence", "rules", "policy", "judge", "approval", "gate", "sandbox", "undo", "guard"),
    *("runner", "agents", "cli", "__main__"),
]
SLOW_TO_IMPORT = {
    "click",
    "yaml",
    "structlog",
    "psutil",
    "dataclasses",
    "pathlib",
    "inspect",
}


def layer_of(module):
    names = [name for name in LAYERS if f"{module}.".startswith(f"corral.{name}.")]
    return LAYERS.index(max(names, key=len)) if names else None


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: a relative import hides its direction"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    upward = []
    for path in sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}):
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        assert layer_of(module) is not None, f"{module} has no place in LAYERS"
        upward += [
            f"{module} -> {name}" for name in imports_of(path) if (layer_of(name) or 0) > layer_of(module)
        ]
    assert upward == []


EVENT = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ls src | wc -l"}}


@pytest.mark.parametrize("args", [["-c", "ls src | wc -l"], ["true"], ["hook"]])
def test_an_allowed_command_imports_nothing_slow(project, args):
    def imported():
        event = json.dumps(EVENT | {"cwd": str(project.path)})
        done = project.host(
            sys.executable, "-IX", "importtime", project.bin / "corral-main", *args, input=event
        )
        assert done.returncode == 0, done.stderr
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    imported()  # fills the caches and makes the log's key
    modules = imported()
    assert "corral.judge" in modules
    assert modules & SLOW_TO_IMPORT == set()
