"""Finds the hidden variable that a failed command, or a script that it ran, refers to."""

import os
import re
from collections.abc import Iterable, Sequence

from corral.base.locations import inside
from corral.base.text import short_path
from corral.sandbox.credentials import secrets
from corral.sandbox.job import Job
from corral.sandbox.plan import private_files

_MOST_FILES = 30
_LARGEST = 1 << 18
# The file in which a task runner finds what to run.
_RECIPES = {
    "make": "Makefile",
    "just": "justfile",
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "package.json"),
}
# Programs that run the files which they are given. Others only read them.
_INTERPRETER = r"(ba|da|z)?sh|source|\.|python[\d.]*|pytest|node|tsx|ts-node|deno|bun|ruby|perl|php|go"
_PATH = r"[\w./-]+"


def about(job: Job, commands: Iterable[Sequence[str]]) -> str | None:
    scope = job.policy.scope
    granted = secrets.variables(job.policy, job.programs, job.env)
    hidden = [name for name in job.env if scope.hides_variable(name) and name not in granted]
    if not hidden:
        return None
    advice = "hidden in the sandbox (hidden_env); a person can list it in scope.allowed_env"
    command = " ".join(job.argv)
    hidden = [name for name in hidden if f"{name}=" not in command]
    if name := _first_in(command, hidden):
        return f"${name} is {advice}"
    words: list[str] = []
    for program, *args in commands:
        words += [program, *args] if re.fullmatch(_INTERPRETER, os.path.basename(program)) else [program]
    files = _files(job, [*words, *(_RECIPES[name] for name in job.programs if name in _RECIPES)], job.cwd)
    for path in files:  # It grows, by the scripts and modules that each file names.
        text = os.fsdecode(private_files.read(path, _LARGEST))
        if "\0" in text:
            continue
        if name := _first_in(text, hidden):
            return f"{short_path(path, scope.workspace)} mentions ${name}, which is {advice}"
        if len(files) < _MOST_FILES:
            named = _files(job, re.findall(_PATH, text), os.path.dirname(path))
            files += [other for other in named if other not in files][: _MOST_FILES - len(files)]
    return None


def _first_in(text: str, names: list[str]) -> str | None:
    words = set(re.findall(r"\w+", text))
    return next((name for name in names if name in words), None)


def _files(job: Job, words: list[str], folder: str) -> list[str]:
    """The workspace's files that the words may stand for, as paths or as modules."""
    scope = job.policy.scope
    found: dict[str, None] = {}
    for base in filter(os.path.isdir, dict.fromkeys((folder, job.cwd))):
        # Most words are no file, and one listing rules them out.
        starts = {"", ".", "..", *(os.listdir(base) if os.access(base, os.R_OK) else ())}
        for word in dict.fromkeys(words):
            for name in (word, f"{word.replace('.', '/').lstrip('/')}.py", f"{word}.js", f"{word}.ts"):
                if name.partition("/")[0] in starts and os.path.isfile(path := os.path.join(base, name)):
                    found[os.path.realpath(path)] = None
    return [path for path in found if inside(path, scope.workspace) and not scope.hiding(path)][:_MOST_FILES]
