"""Start an agent's hook and shell prefix, and check what they do."""

import json
import os
import subprocess
import tempfile

from corral.agents import claude
from corral.agents.clients import CLIENTS
from corral.agents.doctor.common import PROBE_SECONDS
from corral.agents.setup import entries
from corral.agents.setup.layers import effective, files, load, mentions_corral
from corral.base.text import quote
from corral.model.policy import Policy
from corral.sandbox.diagnose.health import Report


def prove(agent: str, policy: Policy) -> list[Report]:
    """Start the hook, and the prefix, as the client would. The hook only ever judges its command."""
    layers = [load(path) for path in files(agent, policy.workspace) if mentions_corral(path)]
    entry = next(entry for layer in reversed(layers) for _, entry in entries.ours(layer.content, agent))
    hook = entries.hook_argv(entry)
    given = {name: effective(layers, "env", name)[0] for name in entries.VARIABLES}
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
            timeout=PROBE_SECONDS,
        )

    with tempfile.TemporaryDirectory() as scratch:
        # This refusal must not count toward stopping the workspace.
        elsewhere = {"XDG_STATE_HOME": scratch} if policy.approval.stop_after_refusals else {}
        project = {"CLAUDE_PROJECT_DIR": policy.workspace}
        blocked = start(hook, "echo > /corral-doctor", **project, **elsewhere)
        passed = start(hook, "true", **project)
        if (blocked.returncode, passed.returncode) != (2, 0):
            return [
                Report("fail", f"{title}: the hook does not work", (passed.stderr or blocked.stderr).strip())
            ]
        text = "the hook blocks a write outside the workspace, and passes a harmless command"
        proofs = [Report("ok", f"{title}: {text}")]
        if agent == "claude":
            script = f"eval 'grep NoNewPrivs /proc/self/status' && pwd -P >| {quote(scratch)}/claude-0-cwd"
            ran = start([env[claude.PREFIX_VARIABLE], script])
            works = ran.stdout.split() == ["NoNewPrivs:", "1"] and os.path.exists(f"{scratch}/claude-0-cwd")
            if not works:
                return [
                    *proofs,
                    Report("fail", f"{title}: the shell prefix does not work", ran.stderr.strip()),
                ]
            proofs.append(
                Report("ok", f"{title}: the shell prefix sandboxes commands, and reports their folder")
            )
    return proofs
