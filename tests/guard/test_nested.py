"""A corral inside the sandbox has no log and no counters, yet the policy holds for it."""

import json

import pytest

RULES = """
rules:
  - {match: {tool: WebSearch}, decision: allow, max_per_hour: 2}
  - {match: {tool: WebFetch}, decision: ask}
  - {match: {tool: Task}, require: [{reason: required}]}
  - {match: {command: uname}, require: [{reason: required}]}
  - {match: {command: date}, decision: allow, max_per_hour: 1}
"""


def hook_call(project, tool, **arguments):
    event = {"hook_event_name": "PreToolUse", "session_id": "c1", "cwd": str(project.path)}
    project.write("build/event", json.dumps(event | {"tool_name": tool, "tool_input": arguments}))
    return inside(project, "corral hook < build/event")


def inside(project, line):
    """The command line of a script that the outer gate does not read."""
    project.write("build/Makefile", f"all:\n\t@{line}; echo $$?\n")
    return "make -sf build/Makefile"


def test_a_hook_under_the_guard_uses_the_outer_gate(project):
    project.policy(RULES)
    search = hook_call(project, "WebSearch", query="shops")
    results = [project.sh(search) for _ in range(3)]
    assert [result.stdout for result in results] == ["0\n", "0\n", "2\n"]
    assert "max_per_hour" in results[2].stderr
    calls = [record for record in project.log() if record.get("kind") == "tool"]
    assert [(call["admitted"], call["conversation"]) for call in calls] == [(True, "c1")] * 2 + [
        (False, "c1")
    ]

    assert "requires a reason" in project.sh(hook_call(project, "Task", prompt="go")).stderr
    code, output = project.answer("y", "-c", hook_call(project, "WebFetch", url="http://localhost/"))
    assert code == 0 and "WebFetch" in output and output.split()[-1] == "0"


@pytest.mark.parametrize(
    ("line", "code", "why"),
    [
        ("corral uname", 126, "requires a reason"),
        ("corral --reason curious uname >/dev/null", 0, ""),
        ("corral date", 126, "cannot count it"),
        ("corral rm notes.txt", 126, "cannot ask"),
        (("Bash", {"command": "uname"}), 2, "requires a reason"),
        (("Bash", {"command": "date"}), 2, "cannot count it"),
        (("WebSearch", {"query": "shops"}), 2, "cannot count it"),
    ],
)
def test_without_a_guard_what_needs_the_outer_gate_is_refused(project, line, code, why):
    project.policy(RULES + "guard: off\n")
    command = inside(project, line) if isinstance(line, str) else hook_call(project, line[0], **line[1])
    result = project.sh(command)
    assert result.stdout == f"{code}\n" and why in result.stderr
