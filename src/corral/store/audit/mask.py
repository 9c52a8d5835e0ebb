"""Obvious secrets, kept out of the log. Only the secret goes: the rest of a command stays readable."""

import re
from typing import Any

MASK = "***"

# A command must not be able to hide from the log in `TOKEN="$(...)"`, or behind a quote that really
# closes. So a quoted secret may hold spaces or shell operators, but not both, and no substitution.
_PLAIN = r"""[^\s'"`$;&|<>()]"""
_QUOTED = r"""(?:[^\s'"`()]{1,512}|[^\n'"`$;&|]{1,512})"""
_VALUE = rf"""(?:'{_QUOTED}'|"{_QUOTED}"|{_PLAIN}+)"""
_WORDS = ("pass", "secret", "token", "key", "credential", "pwd")
# As in SECRET_KEY_BASE or PASSWORD_1. TOKEN_FILE only says where one is.
_SUFFIX = r"(?:_(?!file|path|dir|url|name|id|limit|count)[a-z0-9]{1,16}){0,3}"
_NAME = (
    rf"(?:(?:passw(?:or)?d|secret|token){_SUFFIX}|passphrase|(?<![a-z])pass|_pwd|credentials?"
    r"|(?:api|access|private|secret|auth|license)[_-]?key|_key)"
)
_FLAG = r"--[a-z-]{0,30}(?:password|passphrase|secret|token|api-?key)"
_PREFIXES = (
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xoxb-", "xoxp-"),
    *("sk-", "sk_live_", "rk_live_", "npm_", "pypi-", "hf_"),
)

# Each pattern keeps its first group and masks the rest. It is compiled only for a text that holds
# one of its cues, which spares nearly every command the cost.
_PATTERNS = (
    (("private key-----",), r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)(?:[A-Za-z0-9+/=]{16,}|\\n|\s)+"),
    (("://",), rf"(://[^\s/:@]{{0,256}}:)(?:(?!/){_PLAIN}){{1,512}}(?=@)"),
    (
        ("authorization:", "api-key:", "token:", "cookie:"),
        rf"(?i)((?:authorization|api-key|token|cookie): {{0,4}}+(?:(?:bearer|basic|token) )?+){_PLAIN}+",
    ),
    (("bearer ",), r"(?i)(\bbearer )[\w.~+/=-]{8,}"),
    (_WORDS, rf"""(?i)({_NAME}(?:=| = (?=['"])|"? ?: ?(?=")|'? ?: ?(?='))){_VALUE}"""),
    (_WORDS, rf"(?i)((?:{_FLAG}|_access_key) +)(?!-){_VALUE}"),
    (("password '", "identified by '"), r"(?i)((?:password|identified by) ')[^'\s]{1,512}(?=')"),
    (("curl ",), rf"""(\bcurl [^\n;|&]{{0,512}}?(?:-u ?|--user[ =])['"]?[^\s:]{{0,128}}:){_PLAIN}+"""),
    (("mysql", "mariadb"), rf"(\b(?:mysql|mariadb)\w{{0,8}} (?:[^\n;|&]{{0,512}}? )?-p){_VALUE}"),
    (("sshpass", " login "), rf"(\b(?:sshpass|\w{{1,8}} login) (?:[^\n;|&]{{0,512}}? )??-p ?){_VALUE}"),
    (("redis-cli ",), rf"(\bredis-cli (?:[^\n;|&]{{0,512}}? )??-a ){_VALUE}"),
    (("--password-stdin",), rf"(\becho (?:-n )?){_VALUE}(?= ?\|[^\n;|&]{{0,512}}--password-stdin)"),
    (("hooks.slack.com/",), r"(hooks\.slack\.com/services/)[\w/]+"),
    (_PREFIXES, rf"\b({'|'.join(_PREFIXES)})(?=[\w-]{{0,64}}[0-9A-Z])[\w-]{{16,}}"),
    (("akia", "asia", "aiza"), r"\b(A[KS]IA(?=[A-Z0-9]{16}\b)|AIza(?=[\w-]{35}))[\w-]+"),
    (("eyj",), r"(?<![\w.-])(eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]+"),
)

# Masking would make these fail to verify.
_VERBATIM = ("signatures",)


def masked(value: Any) -> Any:
    """A JSON value with every string in it masked."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, list | tuple):
        return [masked(item) for item in value]
    if isinstance(value, dict):
        return {name: item if name in _VERBATIM else masked(item) for name, item in value.items()}
    return value


def mask(text: str) -> str:
    lower = text.lower()
    for cues, pattern in _PATTERNS:
        if any(cue in lower for cue in cues):
            text = re.sub(pattern, lambda found: found[1] + MASK, text)
    return text
