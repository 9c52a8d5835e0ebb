"""Every command pays for corral's imports, so an ordinary one loads no whole feature that it does not use."""

import json
import sys

import pytest

SLOW_TO_IMPORT = {"click", "yaml", "structlog", "psutil", "flask", "httpx"}
EVENT = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ls src | wc -l"}}


@pytest.mark.parametrize("args", [["-c", "ls src | wc -l"], ["true"], ["hook"]])
def test_an_allowed_command_imports_nothing_slow(project, args):
    def imported():
        event = json.dumps(EVENT | {"cwd": str(project.path)})
        done = project.host(
            sys.executable, "-IX", "importtime", project.bin / "corral-main", *args, input=event
        )
        assert done.returncode == 0, done.stderr
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    imported()  # fills the caches and makes the log's key
    modules = imported()
    assert "corral.judge" in modules
    assert modules & SLOW_TO_IMPORT == set()
