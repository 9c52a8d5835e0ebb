"""The catalogue as a command needs it: compiled once, cached, and unpacked one program at a time."""

import marshal
import os
from functools import cache, lru_cache
from typing import NamedTuple

from corral.base import cache as disk
from corral.base import globs, locations
from corral.base.errors import CorralError
from corral.model.effects import Decision, Risk
from corral.rules.options import Spec

FOLDER = f"{locations.PACKAGE}/rules/catalogue"


class Rule(NamedTuple):
    id: str
    verb: str
    risk: Risk
    reason: str
    hint: str
    decision: Decision | None
    # Patterns, as `patterns.py` reads them. A rule without any is raised by code.
    when: tuple[str, ...]
    unless: tuple[str, ...]
    # Patterns of the commands that create what this rule is about.
    # Pairs: the patterns that create a kind of thing, and those that remove it.
    made_by: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...]


class Entry(NamedTuple):
    """What the catalogue knows about a group of programs."""

    # "files.rm" is the function `rm` of corral.rules.files.
    code: str
    # A function that looks again at what a pattern matched: (call, parsed, effect) -> effects.
    refine: str
    options: str
    style: tuple[str, ...]
    harmless: tuple[str, ...]
    # The ids of the rules that have patterns, in order.
    rules: tuple[str, ...]
    # Patterns of the commands that act on a remote account, and of those among them that pass.
    account: tuple[str, ...]
    safe: tuple[str, ...]
    # What a subcommand passes on, such as "sql", each with its patterns.
    carries: tuple[tuple[str, tuple[str, ...]], ...]

    @property
    def spec(self) -> Spec:
        return Spec(
            self.options,
            abbreviate="abbreviated" in self.style,
            bundle="single-dash" not in self.style,
            permute="ordered" not in self.style,
        )


# Entries by program name, entries by glob, and rules by id: each still marshalled.
Packed = tuple[dict[str, list[bytes]], dict[str, list[bytes]], dict[str, bytes]]


def files() -> list[str]:
    return [f"{FOLDER}/{name}" for name in sorted(os.listdir(FOLDER)) if name.endswith(".yaml")]


@cache
def _packed() -> Packed:
    paths = files()

    def build() -> Packed:
        from corral.rules import schema

        return schema.pack(schema.read(paths))

    formats = [__file__, f"{locations.PACKAGE}/rules/schema.py"]
    return disk.cached("catalogue", disk.stamp(paths + formats), build)


@lru_cache(512)
def entries(program: str) -> list[Entry]:
    """Every entry for a program. Several may know it: one as a wrapper, one for what it destroys."""
    named, globbed, _ = _packed()
    found = list(named.get(program, ()))
    for glob, packed in globbed.items():
        if globs.matches(program, glob):
            found += [entry for entry in packed if entry not in found]
    return [Entry(*marshal.loads(entry)) for entry in found]


@cache
def rule(rule_id: str) -> Rule:
    packed = _packed()[2].get(rule_id)
    if packed is None:
        raise CorralError(f"the catalogue has no rule {rule_id}", f"Add it to a file in {FOLDER}.")
    return Rule(*marshal.loads(packed))
