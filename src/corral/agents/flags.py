"""The policy flags as a list of words, for the entry points that start too often to import click."""

import os

from corral.base.errors import UsageError
from corral.model.policy import Options

POLICY_FLAGS = Options._fields
_REPEATED = ("allow", "deny")


def parse(words: list[str], valued: tuple[str, ...], switches: tuple[str, ...] = ()) -> dict[str, list[str]]:
    """Each long flag that was given, with its values."""
    given: dict[str, list[str]] = {}
    rest = iter(words)
    for word in rest:
        flag, equals, value = word.partition("=")
        name = flag[2:] if flag.startswith("--") else ""
        if name in switches and not equals:
            given[name] = []
        elif name not in valued:
            known = ", ".join(f"--{name}" for name in valued + switches)
            raise UsageError(f"unknown option {word}", f"The options are {known}.")
        elif value or (not equals and (value := next(rest, ""))):
            given.setdefault(name, []).append(value)
        else:
            raise UsageError(f"{flag} needs a value")
    return given


def to_options(given: dict[str, list[str]]) -> Options:
    last = {name: values[-1] for name, values in given.items() if values}
    if last.get("network", "host") not in ("host", "none"):
        raise UsageError("--network is host or none")
    return Options(
        profile=last.get("profile"),
        policy=last.get("policy"),
        workspace=last.get("workspace"),
        allow=tuple(given.get("allow", ())),
        deny=tuple(given.get("deny", ())),
        network=last.get("network"),
    )


def from_options(options: Options) -> list[str]:
    words = []
    for name, value in options._asdict().items():
        for entry in value if name in _REPEATED else filter(None, [value]):
            words += [f"--{name}", entry]
    return words


def anchored(options: Options) -> Options:
    """The same options, meaning the same from any folder."""

    def absolute(path: str) -> str:
        return os.path.abspath(os.path.expanduser(path))

    return options._replace(
        policy=options.policy and absolute(options.policy),
        workspace=options.workspace and absolute(options.workspace),
        allow=tuple(map(absolute, options.allow)),
        deny=tuple(map(absolute, options.deny)),
    )


def seconds(given: dict[str, list[str]]) -> float | None:
    """The value of --timeout."""
    if "timeout" not in given:
        return None
    text = given["timeout"][-1]
    if not (text.replace(".", "", 1).isdecimal() and 0 < float(text) < 1e6):
        raise UsageError(f"--timeout needs a positive number of seconds, not {text}")
    return float(text)
