"""All that a released version offered to programs is still there."""

import json
from pathlib import Path

from tests.conftest import CHECKOUT
from tests.release.releases import install
from tests.support.approvals import Server, refused
from tests.support.world import Project, populate

EXITS = [
    ("-c", "exit 3"),
    ("-c", "rm -r infra"),
    ("--timeout", "0.2", "sleep", "30"),
    ("no-such-program",),
    ("--no-such-flag",),
    ("check", "-c", "ls"),
    ("check", "-c", "rm .env"),
    ("check", "-c", "rm -r infra"),
    ("hook",),
    ("approve", "0000000000"),
    ("undo", "ffffffff"),
    ("policy", "validate", "missing.yaml"),
    ("log", "--verify", "README.md"),
]
REPORTS = [
    ("check", "--json", "-c", "rm .env"),
    ("pending", "--json"),
    ("grants", "--json"),
    ("trash", "--json"),
    ("log", "--json"),
    ("log", "--json", "--summary"),
    ("log", "--json", "--verify"),
    ("policy", "show", "--json"),
]


def fields(value, path):
    """Every field of a JSON value, with its type."""
    if isinstance(value, dict):
        return {path} | {found for key, item in value.items() for found in fields(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {path} | {found for item in value for found in fields(item, f"{path}[]")}
    return {path} if value is None else {path, f"{path}: {type(value).__name__}"}


def routes(project):
    with Server(project) as server:
        waiting = server.request(refused(project, "rm .env"))
        asked = {**waiting, "id": "abcdef0123", "timeout_seconds": 60}
        calls = {
            "GET /": lambda: server.call("GET", "/"),
            "GET /api/requests without a token": lambda: server.call("GET", "/api/requests", "wrong"),
            "POST /approvals": lambda: server.call("POST", "/approvals", server.runner_token, json=asked),
            "POST /api/requests/ID/approve": lambda: server.approve(asked["id"]),
            "GET /approvals/ID": lambda: server.call("GET", "/approvals/abcdef0123", server.runner_token),
            "POST /approvals/ID/outcome": lambda: server.call(
                "POST", "/approvals/abcdef0123/outcome", server.runner_token, json={"exit_code": 0}
            ),
            "GET /api/requests": lambda: server.call("GET", "/api/requests"),
            "POST /api/requests/ID/reject": lambda: server.reject(waiting["id"], "no"),
        }
        for name, call in calls.items():
            reply = call()
            yield f"{name} answers {reply.status_code}"
            if reply.headers.get("Content-Type") == "application/json":
                yield from fields(reply.json(), name)


def interface(source, root):
    """What the version in `source` offers, as a set of lines."""
    project = Project(root, install(source, root / "venv"))
    populate(project)
    project.policy("approval: {timeout_seconds: 1}\nrules: [{match: {command: shred}, decision: deny}]")
    names = project.host(project.bin / "python", Path(__file__).with_name("describe.py"), check=True)
    found = set(names.stdout.splitlines())
    found |= {f"corral {' '.join(args)} exits {project.corral(*args).returncode}" for args in EXITS}
    found |= set(routes(project))
    assert project.answer("y", "approve", refused(project, "rm notes.txt"), "--hour")[0] == 0
    project.sh("rm notes.txt", check=True)
    refused(project, "git reset --hard")
    for args in REPORTS:
        lines = project.corral(*args).stdout.splitlines()
        assert lines, args
        found.update(*(fields(json.loads(line), f"corral {' '.join(args)}") for line in lines))
    return found


def test_the_released_interface_is_a_subset_of_todays(release, scratch):
    released = interface(release, scratch / "released")
    assert {
        "corral undo --force",
        "corral.run(timeout)",
        "rule files.rm",
        "GET /approvals/ID.status",
    } <= released
    assert sorted(released - interface(CHECKOUT, scratch / "today")) == []
