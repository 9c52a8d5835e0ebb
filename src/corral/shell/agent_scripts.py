"""The scripts in which agents' clients wrap a model's command, and the variables that they set for it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_CONVERSATION_VARIABLES = ("CORRAL_CONVERSATION", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID")

# One shell word in which nothing expands. No possessive quantifiers: Python 3.11.2 gets them wrong.
_LITERAL = r"""(?:'[^']*'|"[^"$`\\]*"|\\[^\n]|[\w@%+=:,./-])*"""
# The client's own `eval` is the first whose word reaches the end. Any later one lies within that word.
_CLAUDE = rf"(?s)((?:.*?&& )??eval ({_LITERAL})(?: < /dev/null)?) && pwd -P >\| ({_LITERAL})"
_REPORTS_FOLDER = " && pwd -P >| "
_THROUGH_PREFIX = rf"{_LITERAL} ({_LITERAL})"
_CODEX = rf"(?s)(?:__CODEX_SNAPSHOT|if \. ').*?\nexec {_LITERAL} -c ({_LITERAL})"
_GEMINI = r"(?s)shopt -u promptvars .*? EXIT\n(.*)\n\)\n__code=\$\?\nexit \$__code"


class ClaudeScript(NamedTuple):
    """A call of Claude Code's Bash tool: `PREAMBLE && eval COMMAND && pwd -P >| FILE`."""

    # All but the last step.
    body: str
    command: str
    # Where the client reads the folder in which the command ended.
    cwd_file: str


def from_claude(script: str) -> ClaudeScript | None:
    """None unless the script has exactly the known shape."""
    match = re.fullmatch(_CLAUDE, script) if _REPORTS_FOLDER in script else None
    if not match:
        return None
    command, cwd_file = map(_value, match.group(2, 3))
    is_known = cwd_file.startswith("/") and cwd_file.endswith("-cwd")
    return ClaudeScript(match[1], command, cwd_file) if is_known else None


def command_in(script: str) -> str:
    """The command as the model wrote it, or else the whole script. It names a step, and is never judged."""
    if call := from_claude(script):
        return call.command
    if _REPORTS_FOLDER in script and (match := re.fullmatch(_THROUGH_PREFIX, script)):
        call = from_claude(_value(match[1]))
        return call.command if call else script
    if "shell_snapshots/" in script and (match := re.fullmatch(_CODEX, script)):
        return _value(match[1])
    if script.startswith("shopt -u promptvars") and (match := re.fullmatch(_GEMINI, script)):
        return match[1]
    return script


def conversation_in(env: Mapping[str, str]) -> str:
    return next(filter(None, map(env.get, _CONVERSATION_VARIABLES)), "")[:200]


def _value(word: str) -> str:
    """Of a literal word. shlex takes most of a second for a long here-document."""
    return re.sub(r"""'([^']*)'|"([^"]*)"|\\(.)""", r"\1\2\3", word)
