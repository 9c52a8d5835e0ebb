"""Code that a web framework runs against the application's own database."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from corral.model.effects import Effect, Target
from corral.rules import options, supplied
from corral.rules.call import Call
from corral.rules.inline import acts
from corral.rules.inline.tokens import tokens
from corral.rules.programs import migrations
from corral.rules.wrappers import running
from corral.shell.machine import NO_INPUT


class _Console(NamedTuple):
    subcommands: tuple[str, ...]
    # The language's own program, with its option for code.
    interpreter: tuple[str, str]
    # The console's option for code. Without one, the code is an operand.
    option: str
    # Calls that hit every row, in code without spaces, comments or the content of strings.
    every_row: str


_DJANGO = _Console(
    ("shell", "shell_plus"),
    ("python", "-c"),
    "-c|--command",
    r"\b\w+\.objects\.(all\(\)\.delete|(all\(\)\.)?update)\b",
)
_CONSOLES = {
    "manage.py": _DJANGO,
    "django-admin": _DJANGO,
    "rails": _Console(
        ("runner", "r", "console", "c"),
        ("ruby", "-e"),
        "",
        r"\b[A-Z]\w*(\.all|\.unscoped)?\.(delete_all|destroy_all|update_all)|\.(drop_table|truncate_tables)",
    ),
    "artisan": _Console(
        ("tinker",),
        ("php", "-r"),
        "--execute",
        r"(::|->)truncate\(|::(query\(\)|table\(\))->(delete|update)\b|\bSchema::drop\w*",
    ),
}
_CONSOLES["gitlab-rails"] = _CONSOLES["rails"]


def effects(call: Call) -> Iterator[Effect]:
    console = _CONSOLES[call.name]
    parsed = options.parse(call.args, f"-e|--environment= {console.option and console.option + '='}")
    if not parsed.operands or parsed.operands[0] not in console.subcommands or parsed.has("--help"):
        return
    given = parsed.values(*console.option.split("|")) if console.option else parsed.operands[1:2]
    code = given[-1] if given and given[-1] != "-" else supplied.piped_text(call)
    if not code:
        return
    yield from running(call._replace(stdin=NO_INPUT), [*console.interpreter, code])
    found = tokens(console.interpreter[0], acts.with_holes(code), call.memory.budget)
    spaced = " ".join(each.text for each in found if each.kind in ("name", "mark"))
    # Only two names need a space between them.
    if hit := re.search(console.every_row, re.sub(r"(?<=\W) | (?=\W)", "", spaced)):
        effect = call.effect("inline.every-row", [Target(hit[0].strip(".:->("))])
        yield from migrations.unless_test_database(call, parsed, effect)
