"""Tables of commands with the decision that each must get. They are judged, never run."""

import textwrap

from corral import judge, policy, rules
from corral.evidence import World
from tests.support.undo import Command


def _judged(command, loaded, project, *, live=False, **how):
    """`live`: as the guard judges a program's start."""
    if not live:
        return judge.script(command, loaded, str(project.path), env=project.env, **how)
    effects = rules.of_script(command, World(loaded.scope, project.env, live=True), str(project.path))
    return judge.effects(effects, command, loaded, live=True)


def misjudged(table, project, **how):
    """The rows of `table` that get another decision than their first word. `⏎` is a newline."""
    loaded = policy.load()
    wrong = []
    for row in filter(None, textwrap.dedent(table).split("\n")):
        want, command = row.split(maxsplit=1)
        verdict = _judged(command.replace("⏎", "\n"), loaded, project, **how)
        if verdict.decision != want:
            wrong.append(f"{row} -> {verdict.decision} {[finding.reason for finding in verdict.findings]}")
    return wrong


def finding(command, project, **how):
    [only] = _judged(command, policy.load(), project, **how).findings
    return only


def write_under_corral(project, name, text):
    """Make or edit a file, and record that as the guard does."""
    with Command(project.path) as command:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        command.write(name, text.encode())
