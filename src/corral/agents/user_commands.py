"""The user's own hooks and MCP servers run unconfined. Which of them would run what a command wrote?"""

import os
import shlex
from collections.abc import Iterator
from itertools import pairwise

from corral.model.scope import Scope

# These run the project's code or read its executable configuration without naming a file.
_PROJECT_RUNNERS = frozenset(
    (
        *("make", "just", "npm", "pnpm", "yarn", "bun", "cargo", "gradle", "mvn", "rake", "bundle"),
        *("uv", "poetry", "pdm", "hatch", "pytest", "tox", "nox", "pre-commit"),
    )
)
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".pl", ".php", ".lua", ".jar")


def words_of(script: str) -> list[str]:
    lexer = shlex.shlex(script, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return script.split()


def needs_sandbox(words: list[str], folders: tuple[str, ...], scopes: list[Scope], *, is_hook: bool) -> bool:
    """Whether a word leads, from one of `folders`, to a program or module that commands can rewrite."""
    # An MCP server that calls `npm` or `uv` runs a package, not the project.
    if is_hook and _PROJECT_RUNNERS.intersection(words):
        return True
    spellings = (spelling for path in _code(words, folders) for spelling in _spellings(path))
    return any(scope.access(path) == "allowed" for path in spellings for scope in scopes)


def imports_from_its_folder(words: list[str]) -> bool:
    """`python -c 'import json'` would take a json.py from the project."""
    return any(
        os.path.basename(word).startswith("python") and after in ("-c", "-m", "-")
        for word, after in pairwise(words)
    )


def _code(words: list[str], folders: tuple[str, ...]) -> Iterator[str]:
    # A quoted word may itself be a command line.
    parts = dict.fromkeys([*words, *(part for word in words for part in word.split())])
    on_path = [*os.get_exec_path(), *(f"{folder}/node_modules/.bin" for folder in folders)]
    for name in (os.path.expanduser(os.path.expandvars(part)) for part in parts):
        for path in (os.path.join(folder, name) for folder in (*folders, *([] if "/" in name else on_path))):
            if os.path.isfile(path) and (path.endswith(_SCRIPTS) or os.access(path, os.X_OK)):
                yield path
    for module in (after.partition(".")[0] for word, after in pairwise(words) if word == "-m"):
        yield from filter(os.path.exists, (f"{folders[0]}/{module}{end}" for end in ("", ".py")))


def _spellings(path: str) -> tuple[str, ...]:
    """A link can be replaced as well as its target."""
    link = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    return os.path.abspath(path), link, os.path.realpath(path)
