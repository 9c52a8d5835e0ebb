import asyncio
import functools
import json
import sys

import pytest

import corral
from corral import policy
from corral.agents.python.validate import tool_problems
from tests.conftest import CHECKOUT

EXAMPLES = CHECKOUT / "examples"


def approve_the_pending(project):
    request = json.loads(project.corral("pending", "--json").stdout.splitlines()[0].strip("[]"))["id"]
    assert project.answer("y", "approve", request)[0] == 0


def test_the_example_of_run_and_check(project):
    lines = project.host(sys.executable, EXAMPLES / "run_commands.py").stdout.splitlines()
    assert lines[:2] == ["ask ['git.reset-hard']", "0 2"]
    assert lines[2].startswith("corral: refused")


def test_run_passes_input_folder_environment_and_options(here):
    options = corral.Options(deny=(str(here / "src"),))
    script = 'cat; echo "$X ${PWD##*/}"; test -w . || exit 3'
    assert corral.run(script, cwd="src", env={"X": "x"}, input="in ", options=options)[:2] == (
        3,
        "in x src\n",
    )


def test_run_takes_any_program_name_and_tells_a_timeout_and_its_own_126_from_a_refusal(here):
    assert corral.run(["undo"]).exit_code == 127
    assert corral.run(["sleep", "60"], timeout=0.2).exit_code == 124
    assert not corral.run("echo 'corral: refused' >&2; exit 126").refused


def test_check_takes_a_list_and_leaves_no_record(here):
    assert corral.check(["rm", "notes.txt"]).decision == "ask"
    assert here.log() == []


@pytest.mark.parametrize(
    "arguments", [{"command": []}, {"command": "a\0"}, {"command": "ls", "cwd": "nowhere"}]
)
def test_bad_arguments_are_named(here, arguments):
    for function in (corral.run, corral.check):
        with pytest.raises(corral.CorralError):
            function(**arguments)


def test_run_takes_paths_and_bytes_as_subprocess_does(here):
    result = corral.run(["cat", here / "notes.txt", "-"], input=b"More.")
    assert (result.returncode, result.stdout) == (0, "Untracked.\nMore.")
    with pytest.raises(corral.CorralError, match="pass it as `input`"):
        corral.run("echo " + "x" * 200_000)


def test_one_allowed_path_may_be_a_plain_string_and_opens_no_other(here):
    named, other = (here.write(here.root / name / "keep", "").parent for name in ("named", "other"))
    for allow in (str(named), named, [named]):
        options = corral.Options(allow=allow)
        decisions = [corral.check(["touch", f / "new"], options=options).decision for f in (named, other)]
        assert decisions == ["allow", "deny"]
    assert corral.run(["touch", other / "new"], options=corral.Options(allow=str(named))).refused


def test_a_misspelled_network_is_an_error(here):
    options = corral.Options(network="off")
    for use in (corral.run, corral.check, lambda _, options: corral.tool("read", options=options)(print)):
        with pytest.raises(corral.CorralError, match="host or none"):
            use("true", options=options)


def test_check_and_run_find_the_same_workspace_in_env(here):
    env = {"CORRAL_WORKSPACE": str(here / "src")}
    assert corral.check("touch ../new", cwd="src", env=env).decision == "deny"
    assert corral.run("touch ../new", cwd="src", env=env).refused


def test_a_callable_without_a_name_needs_one(here):
    at_least_one = functools.partial(lambda least, number: max(least, number), 1)
    with pytest.raises(corral.CorralError, match="name="):
        corral.tool("read")(at_least_one)
    assert corral.tool("read", name="floor")(at_least_one)(0) == 1


def test_a_harmless_tool_runs_and_is_logged_with_its_outcome(here):
    @corral.tool(risk="reversible")
    def divide(a, b=2):
        return a / b

    assert divide(4) == 2
    with pytest.raises(ZeroDivisionError):
        divide(1, b=0)
    assert [record.get("command", record.get("exit_code")) for record in here.log()] == [
        *('divide {"a": 4, "b": 2}', 0),
        *('divide {"a": 1, "b": 0}', 1),
    ]


def test_an_approval_fits_one_call_with_those_arguments(here):
    dropped = []

    @corral.tool(risk="destructive")
    async def drop(table):
        dropped.append(table)

    def refused(table):
        with pytest.raises(corral.Refused):
            asyncio.run(drop(table))

    refused("logs")
    approve_the_pending(here)
    refused("users")
    asyncio.run(drop(table="logs"))
    refused("logs")
    assert dropped == ["logs"]


@pytest.mark.parametrize("risk", [None, "forbidden", lambda: "harmless", lambda: None])
def test_a_tool_without_a_usable_tier_does_not_run_whatever_the_policy(here, risk):
    here.policy("rules: [{match: {tool: '*'}, decision: allow}]")
    with pytest.raises(corral.Refused):
        corral.tool(risk, name="t")(lambda: pytest.fail("it ran"))()


def test_a_wrong_tier_or_a_bare_decorator_is_an_error(here):
    with pytest.raises(corral.CorralError, match="no risk tier"):
        corral.tool("scary")
    with pytest.raises(corral.CorralError, match="no risk tier"):
        corral.tool(lambda text: pytest.fail("it ran"))("text")


def test_only_tools_that_can_run_are_offered(here):
    here.policy("rules: [{match: {tool: banned}, decision: deny}]")
    tiers = {
        "read": "read",
        "asks": "outward",
        "varies": lambda: "read",
        "banned": "read",
        "no": "forbidden",
        "x": None,
    }
    tools = [corral.tool(risk, name=name)(print) for name, risk in tiers.items()]
    assert corral.offered([*tools, print]) == tools[:3]


@pytest.mark.parametrize(
    ("risk", "annotations", "runs"),
    [
        ("read", {"readOnlyHint": True, "openWorldHint": True}, True),
        ("read", {"destructiveHint": True}, False),
        ("read", {"readOnlyHint": True, "destructiveHint": True}, False),
        ("reversible", {"open_world_hint": True}, False),
        ("destructive", {"readOnlyHint": True, "destructiveHint": False}, False),
        (None, {"readOnlyHint": True}, False),
    ],
)
def test_annotations_only_raise_the_risk(here, risk, annotations, runs):
    from mcp.types import ToolAnnotations

    for given in (annotations, ToolAnnotations(**annotations)):
        try:
            ran = corral.tool(risk, name="t", annotations=given)(lambda: True)()
        except corral.Refused:
            ran = False
        assert ran == runs


def test_strict_validation_fails_on_a_tool_that_needs_no_consent(here):
    example = EXAMPLES / "mcp_tools.py"
    assert tool_problems(str(example), policy.load()) == []
    here.policy("rules: [{match: {tool: 'cancel_*'}, decision: allow}]")
    result = here.corral("policy", "validate", "--strict", "--tools", example)
    assert result.returncode != 0
    assert "cancel_order may be destructive" in result.stdout + result.stderr
    with pytest.raises(corral.CorralError, match="cannot import no_such_tools"):
        tool_problems("no_such_tools", policy.load())
