"""`corral mcp`, and a server of decorated tools, through the SDK's own client."""

import json
import sys

import anyio
import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from tests.conftest import CHECKOUT


def talk(project, conversation, argv=None, **client_options):
    command, *args = map(str, argv or (project.bin / "corral", "mcp"))
    server = StdioServerParameters(command=command, args=args, env=project.env, cwd=project.path)

    async def main():
        async with Client(server, **client_options) as client:

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                return result.is_error, result.content[0].text

            await conversation(client, call)

    anyio.run(main)


def test_its_tools_are_honest_and_work(project):
    async def conversation(client, call):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        hints = {
            name: (t.annotations.read_only_hint, t.annotations.destructive_hint) for name, t in tools.items()
        }
        assert hints == {"run": (False, True), "check": (True, False)}
        assert set(tools["run"].input_schema["properties"]) == {"command", "cwd", "reason", "timeout_seconds"}
        assert await call("run", command="cat; ls", cwd="docs") == (False, "guide.md\n[exit code 0]")
        assert await call("run", command="echo oops >&2; exit 3") == (True, "oops\n[exit code 3]")
        assert "[exit code 124]" in (await call("run", command="sleep 60", timeout_seconds=1))[1]
        assert "left out" in (await call("run", command="seq 100000"))[1]
        assert "cwd must be a folder in" in (await call("run", command="ls", cwd=".."))[1]
        assert "NUL" in (await call("run", command="ls\0"))[1]
        assert json.loads((await call("check", command="rm notes.txt"))[1])["decision"] == "ask"
        for name in ("one", "two"):
            await call("run", command=f"touch {name}")

    talk(project, conversation)
    steps = [json.loads(line) for line in project.corral("timeline", "--json").stdout.splitlines()]
    assert [step["command"] for step in steps] == ["touch two", "touch one"]
    assert steps[0]["conversation"] == steps[1]["conversation"] != ""


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_it_asks_through_elicitation(project, mode):
    asked = []
    replies = [("decline", None), ("accept", {}), ("accept", {"approve": True})]

    async def reply(_context, params):
        asked.append(params.message)
        action, content = replies[len(asked) - 1]
        return ElicitResult(action=action, content=content)

    async def conversation(_client, call):
        for _ in range(2):
            failed, text = await call("run", command="rm notes.txt" + "\ntrue" * 30 + "\necho last")
            assert failed
            assert "the user said no" in text
        assert await call("run", command="rm notes.txt", reason="It is stale.") == (False, "[exit code 0]")
        assert "denied path" in (await call("run", command="rm -r infra"))[1]

    talk(project, conversation, elicitation_callback=reply, mode=mode)
    assert len(asked) == 3
    assert "echo last" in asked[0]
    assert "It is stale." in asked[2]
    assert not (project / "notes.txt").exists()


def test_without_elicitation_it_uses_the_queue(project):
    async def conversation(_client, call):
        failed, text = await call("run", command="rm notes.txt")
        assert failed
        assert project.answer("y", "approve", text.split("corral approve ")[1].split("`")[0])[0] == 0
        assert await call("run", command="rm notes.txt") == (False, "[exit code 0]")

    talk(project, conversation)
    assert not (project / "notes.txt").exists()


def test_it_does_not_start_without_a_workspace(project):
    result = project.corral("mcp", cwd=project.home)
    assert result.returncode == 125
    assert "--workspace" in result.stderr


def test_the_example_of_decorated_tools(project):
    async def conversation(client, call):
        assert [tool.name for tool in (await client.list_tools()).tools] == ["list_orders", "cancel_order"]
        assert await call("cancel_order", order=1, dry_run=True) == (False, "would cancel tea")
        failed, text = await call("cancel_order", order=1)
        assert failed
        assert project.answer("y", "approve", text.split("corral approve ")[1].split("`")[0])[0] == 0
        assert await call("cancel_order", order=1) == (False, "cancelled tea")

    talk(project, conversation, (sys.executable, CHECKOUT / "examples/mcp_tools.py"))
