"""Whether an agent's set-up really blocks, and the ways in which it silently would not."""

from corral.agents.clients import CLIENTS, HOOKS
from corral.agents.doctor import claude_code, entry, others
from corral.agents.doctor.layers import files, load, mentions_corral
from corral.agents.doctor.proof import prove
from corral.base.errors import CorralError
from corral.model.policy import Policy
from corral.sandbox.diagnose.health import Report

_CLIENT_CHECKS = {
    "claude": claude_code.problems,
    "codex": others.of_codex,
    "gemini": others.of_gemini,
    "copilot": others.of_copilot,
}


def checks(policy: Policy) -> list[Report]:
    """For each agent that is set up here: what is wrong, or else the proof that it blocks."""
    found = []
    for agent in (name for name, hook in HOOKS.items() if hook.tried):
        if any(mentions_corral(path) for path in files(agent, policy.workspace)):
            found += problems(agent, policy) or prove(agent, policy)
    return found or [Report("ok", "no agent is set up here; `corral init claude` does that")]


def problems(agent: str, policy: Policy) -> list[Report]:
    layers, found = [], []
    for path in files(agent, policy.workspace):
        try:
            layers.append(load(path))
        except CorralError as error:
            if agent == "claude" or mentions_corral(path):
                found.append((error.message, "Mend it: the client drops all the hooks of such a file."))
    if not found:
        found += [*entry.problems(agent, layers, policy), *_CLIENT_CHECKS[agent](layers, policy)]
    return [Report("fail", f"{CLIENTS[agent].title}: {text}", fix) for text, fix in found]
