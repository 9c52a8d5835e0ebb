"""Every key of a policy file, and how its value is read.

The result is plain data that the cache can hold: settings by dotted key, and the line of each.
"""

import re
import shlex
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from corral.base import pasted
from corral.base.errors import CorralError, PolicyError
from corral.model import servers
from corral.model.effects import DECISIONS, RISKS, VERBS
from corral.model.policy import PROFILES
from corral.policy import document
from corral.policy.document import Value
from corral.store.keys import PublicKey

Reader = Callable[[Value], Any]

READY_MADE_CREDENTIALS = ("ssh", "signing", "gh", "aws", "kubectl", "docker")
READY_MADE_SERVICES = ("github",)


def _one_of(*valid: str) -> Reader:
    return lambda value: value.choice(valid)


def _list_of(read: Reader) -> Reader:
    return lambda value: value.each(read)


def _record(value: Value, readers: dict[str, Reader]) -> dict[str, Any]:
    return {name: readers[name](field) for name, field in value.fields(readers).items()}


def _path(value: Value) -> tuple[str, int]:
    text = value.text()
    if text == "~" and value.is_unquoted:
        value.fail("a bare ~ means nothing in YAML", "Write ~/ for the home folder, or [] for no path.")
    for spelling in ("$HOME/", "${HOME}/"):
        if (text + "/").startswith(spelling):
            text = "~/" + text[len(spelling) :]
    if text.startswith("$") or "/$" in text:
        value.fail(f"variables are not expanded in {text}", "Write the path out; ~ and globs work.")
    if "\\" in text:
        value.fail(f"{text} has a backslash", "Separate folders with /.")
    if "{" in text and "," in text:
        value.fail(f"braces are not expanded in {text}", "List each path.")
    return text, value.line


def _file(value: Value) -> str:
    return _path(value)[0]


def _count(value: Value) -> int:
    return value.number(least=0)


def _variable(value: Value) -> str:
    return value.text().upper()


def _words(value: Value) -> tuple[str, ...]:
    if char := pasted.typographic(value.text()):
        value.fail(f"a word starts with the typographic {pasted.name(char)}", """Type a plain -, ' or ".""")
    try:
        return tuple(shlex.split(value.text()))
    except ValueError as error:
        value.fail(f"cannot split the command into words: {str(error).lower()}")


def _command(value: Value) -> tuple[str, ...]:
    words = _words(value)
    if {"&&", "||", "|", ";", ">"} & set(words):
        value.fail("a rule matches one simple command", "List the commands separately.")
    return words


def _argv(value: Value) -> tuple[str, ...]:
    return value.each(Value.text) if value.is_list else _words(value)


def _host(value: Value) -> str:
    host = value.text().lower().rstrip(".")
    if "://" in host or any(char.isspace() for char in host) or "*" in host.removeprefix("*."):
        value.fail(f"{host} is no host name", 'Write github.com, "*.example.com" or localhost:8080.')
    return host


def _port(value: Value) -> int:
    if value.number() > 65535:
        value.fail(f"{value.text()} is no port", "Write a number from 1 to 65535.")
    return value.number()


def _network(value: Value) -> tuple[str, tuple[str, ...], str, tuple[int, ...]]:
    if not value.is_map:
        return value.choice(("host", "none")), (), "ask", ()
    readers = {"allow": _list_of(_host), "unlisted": _one_of("ask", "deny"), "publish": _list_of(_port)}
    fields = _record(value, readers)
    return "allowlist", fields.get("allow", ()), fields.get("unlisted", "ask"), fields.get("publish", ())


def _server(value: Value) -> str:
    if not servers.in_text(value.text()):
        # Without the value, which may hold a password.
        value.fail("not a database's URL", "Write postgres://HOST:PORT, mysql://... or redis://...")
    return value.text()


def _scratch(value: Value) -> str:
    host, _, database = value.text().partition("/")
    if not host or not database or "/" in database:
        value.fail("expected HOST/DATABASE", "Write localhost/test_* or db.internal/staging.")
    return f"{servers.plain_host(host)}/{database}"


def _service(value: Value) -> tuple[str, str]:
    if not value.is_map:
        return value.choice(READY_MADE_SERVICES, "service"), ""
    fields = _record(value, {"host": _host, "secret": lambda secret: _record(secret, {"env": Value.text})})
    if not re.fullmatch(r"([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[1-9]\d{0,4})?", fields.get("host", "")):
        value.fail("a service needs one `host`", "Write api.example.com or localhost:8443, without *.")
    return fields["host"], fields.get("secret", {}).get("env", "")


def _url(value: Value) -> str:
    try:
        parts = urlsplit(value.text())
        valid = parts.scheme in ("http", "https") and bool(parts.hostname)
    except ValueError:
        valid = False
    if not valid:
        value.fail(f"{value.text()} is no web address", "Write https://HOST.")
    return value.text()


def _notifier(value: Value) -> str | tuple[str, ...]:
    if value.is_map:
        command: tuple[str, ...] = _record(value, {"command": _argv}).get("command", ())
        return command or value.fail("an empty notifier", "Write {command: [/path/to/program]}.")
    return value.text() if "://" in value.text() else value.choice(("desktop",), "notifier")


def _public_key(value: Value) -> str:
    try:
        return str(PublicKey.parse(value.text()))
    except CorralError:
        value.fail("not an Ed25519 public key", "Paste the whole `ssh-ed25519 AAAA...` line of a .pub file.")


def _key_name(value: Value) -> str:
    name = value.text()
    if not name[0].isalnum() or not all(char.isalnum() or char in "._-@" for char in name):
        value.fail(f"{name} is no key name", "Use the name that `corral keygen NAME` was given.")
    return name


def _approvers(value: Value) -> dict[str, str]:
    return {name: _public_key(key) for name, key in value.fields().items()}


def _credential(value: Value) -> dict[str, Any]:
    if not value.is_map:
        return {"name": value.choice(READY_MADE_CREDENTIALS, "grant")}
    names = _list_of(Value.text)
    fields = _record(value, {"name": Value.text, "programs": names, "paths": _list_of(_file), "env": names})
    if not fields.get("programs") and fields.get("name") not in READY_MADE_CREDENTIALS:
        value.fail("a grant needs `programs`", "Name the programs whose commands get the secret.")
    return fields if "name" in fields else {"name": f"for {fields['programs'][0]}", **fields}


def _comparison(value: Value) -> tuple[str, int]:
    text = value.text().replace(" ", "")
    number = text.lstrip("<>=")
    operator = text[: len(text) - len(number)]
    if operator not in (">", ">=", "<", "<=", "=", "==") or not (number.isdecimal() and len(number) < 10):
        value.fail(f"{text} is no comparison", 'Write ">10", ">=10", "<10", "<=10" or "=10".')
    return operator.replace("==", "="), int(number)


def _request(value: Value) -> str:
    found = re.fullmatch(r"([A-Za-z*]+) +(?:https?://)?([^\s/]+)(/[^\s?#]*)?", value.text().strip())
    if not found:
        value.fail(f"{value.text()} is no request", 'Write "METHOD HOST/PATH", without a query; globs work.')
    return f"{found[1].upper()} {found[2].lower()}{found[3] or '/*'}"


def _match(value: Value) -> dict[str, Any]:
    fields = _record(
        value,
        {
            "command": _list_of(_command),
            "verb": _list_of(lambda item: item.choice(VERBS, "verb")),
            "rule": _list_of(Value.text),
            "risk": _list_of(lambda item: item.choice(RISKS, "risk")),
            "path": _list_of(_path),
            "tool": _list_of(Value.text),
            "target_count": _comparison,
            "http": _list_of(_request),
        },
    )
    if not fields or not all(fields.values()):
        value.fail("an empty match", 'Say what the rule is for; command: "*" is every command.')
    return fields


def _required(value: Value) -> bool:
    return value.text().lower() == "required" or (value.text().lower() != "optional" and value.flag())


def _approval(value: Value) -> dict[str, Any] | None:
    if not value.is_map:
        return {} if _required(value) else None
    return _record(
        value,
        {
            "signer": _list_of(Value.text),
            "signers": Value.number,
            "algo": _one_of("ed25519"),
            "max_age_seconds": Value.number,
        },
    )


_REQUIREMENTS: dict[str, Reader] = {
    "path_in": _list_of(_path),
    "path_not_in": _list_of(_path),
    "approval": _approval,
    "dry_run_diff": _required,
    "reason": _required,
}


def _require(value: Value) -> tuple[tuple[str, Any], ...]:
    entries: list[tuple[str, Any]] = []
    for item in value.items():
        entry = _record(item, _REQUIREMENTS)
        if not entry:
            item.fail("an empty requirement", "Give it a value, such as `approval: required`.")
        entries += entry.items()
    return tuple(entries)


def _rule(value: Value) -> dict[str, Any]:
    fields = _record(
        value,
        {
            "id": Value.text,
            "match": _match,
            "decision": _one_of(*DECISIONS),
            "reason": Value.prose,
            "hint": Value.prose,
            "max_per_hour": _count,
            "require": _require,
        },
    )
    if "match" not in fields:
        value.fail("a rule needs `match`", 'For example: match: {command: "git push"}')
    if not ("decision" in fields or "max_per_hour" in fields or fields.get("require")):
        value.fail("this rule does nothing", "Add `decision`, `require` or `max_per_hour`.")
    return fields | {"line": value.line}


class Key(NamedTuple):
    read: Reader
    # For docs/policy-keys.md, which is generated from this table.
    meaning: str


_PATHS, _VARIABLES = _list_of(_path), _list_of(_variable)

KEYS = {
    "policy": Key(Value.prose, "A name for the log"),
    "extends": Key(lambda value: value.choice(PROFILES, "profile"), "The [profile](policy.md#profiles)"),
    "scope.allowed_paths": Key(_PATHS, "Writable"),
    "scope.denied_paths": Key(_PATHS, "Read-only, even inside an allowed path"),
    "scope.hidden_paths": Key(_PATHS, "Unreadable"),
    "scope.git": Key(
        _one_of("auto", "guarded", "readonly"),
        "`auto` and `guarded`: only [git](git.md) writes to `.git`. `readonly`: nothing does",
    ),
    "scope.visible": Key(_one_of("all", "system"), "`system`: only system, readable and allowed paths"),
    "scope.readable_paths": Key(_PATHS, "Shown read-only, also under `visible: system` or `/tmp`"),
    "scope.hidden_env": Key(_VARIABLES, "Globs on the names of variables to hide, in any letter case"),
    "scope.allowed_env": Key(_VARIABLES, "Exceptions to `hidden_env`"),
    "network": Key(_network, "`host`, `none` or an [allowlist](network.md)"),
    "databases.servers": Key(_list_of(_server), "URLs of servers that no usual port or variable gives away"),
    "databases.scratch": Key(_list_of(_scratch), "Globs on `HOST/DATABASE` where nothing is of value"),
    "databases.max_rows": Key(_count, "A transaction that deletes or changes more asks at its commit"),
    "databases.unseen": Key(_one_of("ask", "allow"), "For a connection to another host that cannot be read"),
    "databases.untouched": Key(
        _list_of(lambda value: value.text().lower()), "Globs on `HOST:PORT` whose connections are not opened"
    ),
    "services": Key(
        _list_of(_service), "HTTP APIs to guard: `{host: HOST, secret: {env: NAME}}` or `github`"
    ),
    "credentials": Key(_list_of(_credential), "[Secrets](credentials.md), granted by program"),
    "destructive_verbs": Key(
        _one_of("by_loss", "ask", "unless_undoable"),
        "`ask` asks even where [the table](decisions.md) allows; `unless_undoable` passes what a"
        " rewind can take back",
    ),
    "rules": Key(_list_of(_rule), "Your own [rules](policy.md#rules)"),
    "approvers": Key(_approvers, "[Signers](approvals.md): each name with its `ssh-ed25519 AAAA...` key"),
    "approval.timeout_seconds": Key(Value.number, "How long a question waits"),
    "approval.terminal": Key(Value.flag, "`false` where the agent owns the terminal and could answer itself"),
    "approval.webhook": Key(_url, "The approvals server"),
    "approval.webhook_token_file": Key(_file, "Its token, if that is not in `CORRAL_WEBHOOK_TOKEN`"),
    "approval.expiry_seconds": Key(Value.number, "How long a request, or an unused approval, stays good"),
    "approval.grants": Key(Value.flag, "Whether a person may give grants, plans and lasting rules"),
    "approval.count_window_seconds": Key(Value.number, "The window over which `target_count` adds up"),
    "approval.stop_after_refusals": Key(Value.number, "So many refusals in a row trigger `corral stop`"),
    "approval.notify": Key(_list_of(_notifier), "Who is told: `desktop`, Apprise URLs, `{command: [...]}`"),
    "audit.mode": Key(_one_of("write_before_exec"), "It has no other value"),
    "audit.failure": Key(_one_of("block"), "It has no other value"),
    "audit.signing_key": Key(_key_name, "The name of the key that signs the [log](audit-log.md)"),
    "audit.signing_command": Key(_argv, "An external signer"),
    "audit.public_key": Key(_public_key, "The key that checks the external signer"),
    "audit.rotate_size": Key(Value.size, "When the log starts a new file"),
    "trash.max_size": Key(Value.size, "What the [trash](undo.md) holds, for all workspaces together"),
    "trash.max_file_size": Key(Value.size, "The largest file that it keeps"),
    "trash.max_age_days": Key(Value.number, "How long it keeps one"),
    "limits.memory": Key(Value.size, "A cap on a command's memory in the [sandbox](sandbox.md)"),
    "limits.processes": Key(Value.number, "A cap on its processes"),
    "limits.file_size": Key(Value.size, "A cap on each file that it writes"),
    "guard": Key(
        _one_of("auto", "required", "off"), "`required`: nothing runs without the [guard](guard.md)"
    ),
    "sandbox": Key(_one_of("auto", "bubblewrap", "landlock"), "`auto` falls back to Landlock"),
    "old_landlock": Key(
        Value.flag,
        "`true`: also use the [weaker Landlock](sandbox.md#back-ends) of Linux 5.13 to 6.1, with the guard",
    ),
}


def _fields(section: Value, prefix: str = "") -> Iterator[Value]:
    """The values of the keys that start with `prefix`, from maps within maps."""
    names = (key.removeprefix(prefix).partition(".")[0] for key in KEYS if key.startswith(prefix))
    for value in section.fields(dict.fromkeys(names)).values():
        yield from [value] if value.key in KEYS else _fields(value, f"{value.key}.")


def read(data: bytes, name: str) -> tuple[dict[str, Any], dict[str, int]]:
    """The settings of one policy file, and their lines."""
    try:
        top = document.parse(data, name)
        values = list(_fields(top)) if top else []
        settings = {value.key: KEYS[value.key].read(value) for value in values}
    except RecursionError:
        raise PolicyError(f"{name}:1: nested too deeply", "A policy needs six levels at most.") from None
    return settings, {value.key: value.line for value in values}
