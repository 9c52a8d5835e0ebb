"""Trying a set-up out."""

import json
import os
import subprocess
import tempfile
from itertools import takewhile
from typing import NamedTuple

from corral.agents import claude
from corral.agents.clients import CLIENTS
from corral.agents.doctor.layers import Layer, files, mentions_corral, winner
from corral.agents.setup import entries, settings
from corral.base.text import quote
from corral.model.policy import Policy

_PROBE_SECONDS = 60


class Check(NamedTuple):
    ok: bool
    text: str
    fix: str = ""


def prove(agent: str, policy: Policy) -> list[Check]:
    """Start the hook, and the prefix, as the client would. The hook only ever judges its command."""
    layers = [
        Layer(path, settings.load(path).parse())
        for path in files(agent, policy.workspace)
        if mentions_corral(path)
    ]
    entry = next(entry for layer in reversed(layers) for _, entry in entries.ours(layer.content, agent))
    hook = list(takewhile(lambda word: word != "||", entries.words(entry)))
    given = {name: winner(layers, "env", name)[0] for name in entries.VARIABLES}
    env = {**os.environ, **{name: value for name, value in given.items() if isinstance(value, str)}}
    title = CLIENTS[agent].title

    def start(argv: list[str], command: str = "", **more: str) -> subprocess.CompletedProcess[str]:
        event = {"session_id": "corral doctor", "cwd": policy.workspace, "tool_name": "Bash"}
        sent = json.dumps(event | {"tool_input": {"command": command}})
        return subprocess.run(
            argv,
            input=sent,
            capture_output=True,
            text=True,
            cwd=policy.workspace,
            env=env | more,
            timeout=_PROBE_SECONDS,
        )

    with tempfile.TemporaryDirectory() as scratch:
        # This refusal must not count toward stopping the workspace.
        elsewhere = {"XDG_STATE_HOME": scratch} if policy.approval.stop_after_refusals else {}
        blocked, passed = start(hook, "echo > /corral-doctor", **elsewhere), start(hook, "true")
        if blocked.returncode != 2 or "refused" not in blocked.stderr or passed.returncode:
            return [
                Check(False, f"{title}: the hook does not work", (passed.stderr or blocked.stderr).strip())
            ]
        proofs = [
            Check(
                True, f"{title}: the hook blocks a write outside the workspace, and passes a harmless command"
            )
        ]
        if agent == "claude":
            script = f"eval 'grep NoNewPrivs /proc/self/status' && pwd -P >| {quote(scratch)}/claude-0-cwd"
            ran = start([env[claude.PREFIX_VARIABLE], script])
            works = ran.stdout.split() == ["NoNewPrivs:", "1"] and os.path.exists(f"{scratch}/claude-0-cwd")
            text = "sandboxes commands, and reports their folder" if works else "does not work"
            proofs.append(
                Check(works, f"{title}: the shell prefix {text}", "" if works else ran.stderr.strip())
            )
    return proofs
