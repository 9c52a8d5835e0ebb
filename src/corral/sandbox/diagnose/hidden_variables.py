"""Finds the hidden variable that a failed command, or a script that it ran, refers to."""

import os
import re
from collections.abc import Iterable, Sequence

from corral.base.text import short_path
from corral.sandbox.credentials import secrets
from corral.sandbox.job import Job
from corral.sandbox.plan import private_files

_MOST_FILES = 30
_MOST_WORDS = 5000
_LARGEST = 1 << 18
# The file in which a task runner finds what to run.
_RECIPES = {
    "make": "Makefile",
    "just": "justfile",
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "package.json"),
}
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
    words = [word for argv in commands for word in argv]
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
    scope, found = job.policy.scope, []
    for word in list(dict.fromkeys(words))[:_MOST_WORDS]:
        spellings = (word, f"{word.replace('.', '/').lstrip('/')}.py", f"{word}.js", f"{word}.ts")
        for path in (
            os.path.join(base, name) for base in dict.fromkeys((folder, job.cwd)) for name in spellings
        ):
            if "\0" not in path and os.path.isfile(path):
                path = os.path.realpath(path)
                if path.startswith(f"{scope.workspace}/") and not scope.hiding(path):
                    found.append(path)
    return list(dict.fromkeys(found))[:_MOST_FILES]
