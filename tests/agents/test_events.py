import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corral.agents.hook import events, tools
from corral.agents.hook.events import BadEvent

GOOD = {"cwd": "/w", "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ls é"}}


def read(**changes):
    return events.read(json.dumps(GOOD | changes).encode())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_event_is_read_in_any_encoding_of_json(encoding):
    event = events.read(json.dumps(GOOD, ensure_ascii=False, indent=2).replace("\n", "\r\n").encode(encoding))
    assert event.command() == ("ls é", "/w")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xff\xfe\xfd", "not JSON"),
        (b"{}{}", "not JSON"),
        (b"[]", "not a JSON object"),
        (b"{}", "no `tool_name`"),
        (b"[" * 200_000, "nested too deeply"),
        (b" " * (events.LARGEST + 1), "larger than 16.0 MB"),
    ],
    ids=range(7),
)
def test_what_is_no_event_is_refused_with_the_cause(data, cause):
    with pytest.raises(BadEvent, match=cause):
        events.read(data)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hook_event_name": "Stop"}, "does not come before a tool call"),
        ({"tool_name": 7}, "`tool_name` is not text"),
        ({"tool_input": None}, "not a JSON object"),
        ({"tool_input": {}}, "no `command`"),
        ({"tool_input": {"command": ["rm", "a"]}}, "no `command`"),
        ({"tool_input": {"command": "ls\0; rm a"}}, "NUL"),
        ({"tool_input": {"command": "rm \udc80"}}, "not valid Unicode"),
        ({"cwd": "shop"}, "absolute"),
    ],
)
def test_a_doubtful_field_is_refused(changes, cause):
    with pytest.raises(BadEvent, match=cause):
        read(**changes).command()


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=8), lambda inner: st.lists(inner, max_size=2), max_leaves=3
)
ARGUMENTS = st.dictionaries(st.sampled_from(["command", "file_path", "path", "pattern", "include"]), VALUES)


@given(
    st.sampled_from(
        ["Bash", "Write", "Read", "Grep", "Glob", "apply_patch", "read_many_files", "mcp__x__write"]
    ),
    ARGUMENTS,
)
def test_any_arguments_give_absolute_paths_or_a_clear_error(tool, arguments):
    try:
        event = read(tool_name=tool, tool_input=arguments)
        paths = [event.command()[1]] if event.is_shell else [a.path for a in tools.accesses(event)]
    except BadEvent:
        return
    assert all(path.startswith("/") for path in paths)
