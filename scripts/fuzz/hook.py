"""Fuzz the hook's reader: python scripts/fuzz/hook.py -max_total_time=60

Any bytes must give an event whose paths are absolute, or a BadEvent, which blocks the call.
Nothing here runs a command or writes a file.
"""

import json
import sys

import atheris

with atheris.instrument_imports(include=["corral.agents", "corral.shell.agent_scripts"]):
    from corral.agents import claude
    from corral.agents.hook import events, tools
    from corral.shell import agent_scripts

from corral.model.scope import PathRule, Scope

SCOPE = Scope("/nowhere/shop", ("/nowhere/shop",), hidden=(PathRule("/nowhere/shop/secrets", "fuzz"),))
TOOLS = "Bash Monitor Write Edit Delete Read Grep Glob apply_patch read_many_files write_file x_move".split()
FIELDS = ("command", "file_path", "path", "dir_path", "pattern", "glob", "include", "timeout", "content")


def shaped(source):
    """Random bytes are seldom JSON, so half of the inputs are poured into an event's shape."""

    def value():
        text = source.ConsumeUnicode(source.ConsumeIntInRange(0, 40))
        return source.PickValueInList([text, text, f"*** Add File: {text}", [text], {text: 1}, None, 7, True])

    arguments = {source.PickValueInList(list(FIELDS)): value() for _ in range(3)}
    event = {
        "cwd": SCOPE.workspace,
        "hook_event_name": source.PickValueInList(["PreToolUse", "BeforeTool"]),
        "tool_name": source.PickValueInList(list(TOOLS)),
        "tool_input": arguments,
    }
    return json.dumps(event).encode()


def check(data):
    source = atheris.FuzzedDataProvider(data)
    try:
        event = events.read(shaped(source) if source.ConsumeBool() else data)
        if event.is_shell:
            command, folder = event.command()
            assert "\0" not in command and folder.startswith("/")
            claude.seconds_for(event.arguments)
            agent_scripts.command_in(command)
            return
        touched = tools.accesses(event)
        assert all(access.path.startswith("/") for access in touched)
        assert tools.effects(event, touched, SCOPE, offline=True)[0].tool == event.tool
        assert tools.describe_call(event, touched, SCOPE.workspace).startswith(event.tool)
    except events.BadEvent:
        pass


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
