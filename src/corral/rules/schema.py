"""Read and check the catalogue's YAML. Commands get the result from the cache, and never import this."""

import difflib
import marshal
from collections.abc import Iterable
from typing import Any, NamedTuple

import yaml

from corral.base.errors import CorralError
from corral.model.effects import DECISIONS, RISKS, VERBS
from corral.rules.registry import Entry, Packed, Rule

STYLES = ("abbreviated", "single-dash", "ordered", "verb-first", "options-only")
CARRIED = ("local", "remote", "sql", "mysql", "mongo", "redis", "graphql")

_ENTRY_KEYS = ("programs", *Entry._fields, "passes")
_RULE_KEYS = (*Rule._fields, "safer", "stops", "passes")


class Described(NamedTuple):
    """A rule, with what only the tests and the reference need."""

    rule: Rule
    safer: str
    stops: tuple[str, ...]
    passes: tuple[str, ...]
    where: str


class Section(NamedTuple):
    """One entry of a file."""

    path: str
    programs: tuple[str, ...]
    entry: Entry
    rules: tuple[Described, ...]
    passes: tuple[str, ...]


def read(paths: Iterable[str]) -> list[Section]:
    sections = [_section(node, path) for path in paths for node in _items(_compose(path), path)]
    first_seen: dict[str, str] = {}
    for described in (described for section in sections for described in section.rules):
        if described.rule.id in first_seen:
            other = first_seen[described.rule.id]
            raise _broken(described.where, f"the id {described.rule.id} is already used at {other}")
        first_seen[described.rule.id] = described.where
    return sections


def pack(sections: list[Section]) -> Packed:
    packed: Packed = ({}, {}, {})
    named, globbed, rules = packed
    for section in sections:
        entry = marshal.dumps(tuple(section.entry))
        for program in section.programs:
            table = globbed if any(char in program for char in "*?") else named
            table.setdefault(program, []).append(entry)
        rules.update({each.rule.id: marshal.dumps(tuple(each.rule)) for each in section.rules})
    return packed


def _broken(where: str, problem: str) -> CorralError:
    return CorralError(f"{where}: {problem}", "Mend this file of the catalogue, or install corral again.")


def _where(node: yaml.Node, path: str) -> str:
    return f"{path}:{node.start_mark.line + 1}"


def _compose(path: str) -> yaml.Node | None:
    """Nodes, not values: they keep their line, and `yes` or `1.10` stay the text that was written."""
    try:
        with open(path, "rb") as file:
            node: yaml.Node | None = yaml.compose(file, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            return node
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise _broken(f"{path}:{line}", f"not valid YAML: {error.problem}") from None
    except (OSError, yaml.YAMLError) as error:
        raise _broken(path, f"cannot be read: {error}") from None


def _items(node: yaml.Node | None, path: str) -> list[yaml.Node]:
    if node is None:
        return []
    if not isinstance(node, yaml.SequenceNode):
        raise _broken(_where(node, path), "expected a list")
    return list(node.value)


class _Fields:
    """A YAML mapping whose keys are known."""

    def __init__(self, node: yaml.Node, path: str, keys: tuple[str, ...]) -> None:
        self.path, self.where = path, _where(node, path)
        if not isinstance(node, yaml.MappingNode):
            raise _broken(self.where, f"expected keys such as {keys[0]}")
        self.nodes: dict[str, yaml.Node] = {}
        for key, value in node.value:
            name = self._scalar(key)
            if name not in keys:
                nearest = difflib.get_close_matches(name, keys, 1, 0)[0]
                raise _broken(_where(key, path), f"unknown key {name}; the nearest is {nearest}")
            if name in self.nodes:
                raise _broken(_where(key, path), f"{name} is given twice")
            self.nodes[name] = value

    def _scalar(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise _broken(_where(node, self.path), "expected text; quote it if it holds `: ` or brackets")
        return str(node.value)

    def text(self, key: str, *, required: bool = False) -> str:
        if required and key not in self.nodes:
            raise _broken(self.where, f"{key} is missing")
        return self._scalar(self.nodes[key]) if key in self.nodes else ""

    def texts(self, key: str) -> tuple[str, ...]:
        """A list of texts, or one text."""
        node = self.nodes.get(key)
        if isinstance(node, yaml.ScalarNode):
            return (self._scalar(node),)
        return tuple(self._scalar(item) for item in _items(node, self.path))

    def patterns(self, key: str) -> tuple[str, ...]:
        # A long list of choices may go on in the next line, after a bar.
        patterns = tuple(text.replace("| ", "|") for text in self.texts(key))
        if any(not pattern.strip() or pattern.startswith(("-", "!", "...")) for pattern in patterns):
            raise _broken(_where(self.nodes[key], self.path), "a pattern starts with a program's name, or $0")
        return patterns

    def chosen(self, key: str, value: str, choices: Iterable[str]) -> Any:
        if value not in choices:
            where = _where(self.nodes[key], self.path)
            raise _broken(where, f"{key} cannot be {value!r}; it is one of {', '.join(choices)}")
        return value


def _section(node: yaml.Node, path: str) -> Section:
    fields = _Fields(node, path, _ENTRY_KEYS)
    rules = tuple(_rule(item, path) for item in _items(fields.nodes.get("rules"), path))
    entry = Entry(
        code=fields.text("code"),
        refine=fields.text("refine"),
        options=" ".join(fields.texts("options")),
        style=tuple(fields.chosen("style", style, STYLES) for style in fields.texts("style")),
        harmless=fields.patterns("harmless"),
        rules=tuple(each.rule.id for each in rules if each.rule.when),
        account=fields.patterns("account"),
        safe=fields.patterns("safe"),
        carries=_carries(fields),
    )
    patterns = [*entry.account, *(pattern for each in rules for pattern in each.rule.when)]
    programs = _programs(fields, patterns + [pattern for _, some in entry.carries for pattern in some])
    return Section(path, programs, entry, rules, fields.texts("passes"))


def _carries(fields: _Fields) -> tuple[tuple[str, tuple[str, ...]], ...]:
    if "carries" not in fields.nodes:
        return ()
    kinds = _Fields(fields.nodes["carries"], fields.path, CARRIED)
    return tuple((kind, kinds.patterns(kind)) for kind in kinds.nodes)


def _made_by(fields: _Fields) -> tuple[tuple[tuple[str, ...], tuple[str, ...]], ...]:
    nodes = _items(fields.nodes.get("made_by"), fields.path)
    pairs = (_Fields(node, fields.path, ("create", "remove")) for node in nodes)
    return tuple((pair.patterns("create"), pair.patterns("remove")) for pair in pairs)


def _programs(fields: _Fields, patterns: list[str]) -> tuple[str, ...]:
    """Those that the entry lists, and those that its patterns start with."""
    listed = fields.texts("programs")
    named = [name for pattern in patterns for name in pattern.split()[0].split("|")]
    if "$0" in named and not listed and "account" not in fields.nodes:
        raise _broken(fields.where, "a pattern starts with $0, but programs is missing")
    return tuple(dict.fromkeys(name for name in (*listed, *named) if name != "$0"))


def _rule(node: yaml.Node, path: str) -> Described:
    fields = _Fields(node, path, _RULE_KEYS)
    when = fields.patterns("when")
    decision = fields.text("decision") or ("ask" if when else "")
    rule = Rule(
        id=fields.text("id", required=True),
        verb=fields.chosen("verb", fields.text("verb", required=True), VERBS),
        risk=fields.chosen("risk", fields.text("risk", required=True), RISKS),
        reason=fields.text("reason", required=True),
        hint=fields.text("hint"),
        decision=fields.chosen("decision", decision, DECISIONS) if decision else None,
        when=when,
        unless=fields.patterns("unless"),
        made_by=_made_by(fields),
    )
    return Described(rule, fields.text("safer"), fields.texts("stops"), fields.texts("passes"), fields.where)
