"""Programs under another name: in a variable, copied, linked, or written by the same command line."""

import os
import re
from collections.abc import Iterator

from corral.model.effects import Effect, known
from corral.rules import supplied
from corral.rules.call import Call
from corral.rules.wrappers import running, shells
from corral.shell.unknown import sources

# `eval "$(pyenv init -)"`: a command that prints a tool's settings. `$(cat file)` is a script like any other.
_SETTINGS = (
    r"\$\((?:\S*/)?(?:(?:ssh-agent|gpg-agent|keychain|dircolors|lesspipe|resize|dbus-launch|"
    r"cat(?= (?!/dev/|/proc/)[\w./~])|"
    r"register-python-argcomplete)\b|(?!echo|printf)[\w.-]+(?: [-\w.]+){0,2}? (?:--)?"
    r"(?:init|virtualenv-init|env|\w+-env|shellenv|hook|activate|export|export-credentials|completions?|bash)\b)"
    r"(?:[^|;&`()\n]|2>&1)*\)"
)
# By make's convention `$PYTHON` or `$GIT_BIN` holds that program, or one that takes the same arguments.
_TOOL_VARIABLE = (
    r"\$\{?(PYTHON3?|PIP|PYTEST|UV|CC|CXX|MAKE|CMAKE|GO|CARGO|NODE|NPM|PNPM|YARN|JAVA|MVN|GRADLE|RUBY|PERL|PHP|"
    r"GIT|DOCKER|KUBECTL|SED|AWK|GREP|TAR|EDITOR|PAGER)(?:_(?:BIN|CMD|EXE|PATH))?\}?"
)
_LOOKUP = r"\s*(?:command -v|which|type -[pP]) ([\w.+-]+)(?: 2> ?/dev/null)?\s*"


def effects(call: Call) -> Iterator[Effect]:
    word = call.argv[0]
    if not known(call.name):
        names = _likely_programs(word)
        for name in names:
            yield from running(call, [name, *call.args])
        if not names:
            yield from unseen(call, word, rule="shell.unknown-program", alone=not call.args)
        return
    path = supplied.find_program(call, word)
    if path is None:
        return
    memory = call.memory
    text = supplied.file_text(call, path) if memory.texts else None
    if text is not None:
        shebang = text[2:].partition("\n")[0].split(None, 1) if text.startswith("#!") else []
        if not supplied.is_opaque(text) or path.endswith("sh") or supplied.is_download(text):
            yield from running(call, [*(shebang or ["sh"]), *call.argv])
        return
    original = memory.programs.get(path, os.path.basename(path))
    # A multi-call binary acts as the name that it is called by.
    if original not in (call.name, "busybox", "toybox", "coreutils"):
        yield from shells.as_program(call, [original, *call.args])


def _likely_programs(word: str) -> list[str]:
    """What an unknown word stands for, where its source says so: `$MAKE`, `$(which gmake || which make)`."""
    if not supplied.is_opaque(word) or len(sources(word)) > 1:
        return []
    [source] = sources(word)
    if tool := re.fullmatch(_TOOL_VARIABLE, source):
        return [tool[1].lower()]
    lookups = [re.fullmatch(_LOOKUP, each) for each in source.removeprefix("$(")[:-1].split("||")]
    return [lookup[1] for lookup in lookups if lookup] if all(lookups) else []


def unseen(call: Call, text: str, *, rule: str, alone: bool = True) -> Iterator[Effect]:
    """The effect of running text that cannot be known."""
    if supplied.is_download(text):
        yield call.effect("shell.download")
    elif not (
        alone and supplied.is_opaque(text) and all(re.fullmatch(_SETTINGS, each) for each in sources(text))
    ):
        yield call.effect(rule, definite=False)
