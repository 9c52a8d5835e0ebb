"""Whether an agent's set-up really blocks, and the ways in which it silently would not."""

from corral.agents.clients import CLIENTS, HOOKS
from corral.agents.doctor import claude_code, entry, others
from corral.agents.doctor.layers import Layer, files, mentions_corral
from corral.agents.doctor.proof import Check, prove
from corral.agents.setup import settings
from corral.base.errors import CorralError
from corral.model.policy import Policy

_PARTICULAR = {
    "claude": claude_code.problems,
    "codex": others.of_codex,
    "gemini": others.of_gemini,
    "copilot": others.of_copilot,
}


def checks(policy: Policy) -> list[Check]:
    """For each agent that is set up here: what is wrong, or else the proof that it blocks."""
    found = []
    for agent in (name for name, hook in HOOKS.items() if hook.tried):
        if any(mentions_corral(path) for path in files(agent, policy.workspace)):
            found += problems(agent, policy) or prove(agent, policy)
    return found or [Check(True, "no agent is set up here; `corral init claude` does that")]


def problems(agent: str, policy: Policy) -> list[Check]:
    layers, found = [], []
    for path in files(agent, policy.workspace):
        try:
            layers.append(Layer(path, settings.load(path).parse()))
        except CorralError as error:
            if agent == "claude" or mentions_corral(path):
                found.append((error.message, "Mend it: the client drops all the hooks of such a file."))
    if not found:
        found += [*entry.problems(agent, layers, policy), *_PARTICULAR[agent](layers, policy)]
    return [Check(False, f"{CLIENTS[agent].title}: {text}", fix) for text, fix in found]
