"""Whether an agent's set-up really blocks, and the ways in which it silently would not."""

from contextlib import suppress

from corral.agents.clients import CLIENTS, HOOKS
from corral.agents.doctor import claude_code, entry, others
from corral.agents.doctor.proof import prove
from corral.agents.setup import ignore
from corral.agents.setup.layers import files, has_corral, load, mentions_corral
from corral.base.errors import CorralError
from corral.base.text import short_path
from corral.model.policy import Policy
from corral.policy.project import main_folder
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
            found += [*(problems(agent, policy) or prove(agent, policy)), *notes(agent, policy)]
        elif has_corral(agent, f"{main_folder(policy.workspace)}/{HOOKS[agent].project_file}"):
            text = (
                f"{CLIENTS[agent].title}: it is set up in the main checkout, and has no gate in this worktree"
            )
            found.append(Report("note", text, f"Run `corral init {agent}` here, or once with --user."))
    return found or [Report("ok", "no agent is set up here; `corral init claude` does that")]


def notes(agent: str, policy: Policy) -> list[Report]:
    """What a person should know of a set-up that works."""
    paths = files(agent, policy.workspace)
    found = []
    for path in (
        path for path in paths if path.endswith(HOOKS[agent].project_file) and has_corral(agent, path)
    ):
        if (state := ignore.state(path, policy.scope)) in ("tracked", "untracked"):
            fix = f"`corral init {agent}` makes git ignore it."
            if state == "tracked":
                fix = f"Untrack it, or run `corral init {agent} --remove`, then `corral init {agent} --user`."
            found.append((f"git would commit {short_path(path)}, which holds this machine's paths", fix))
    if agent == "codex":
        found += others.notes_on_codex(policy)
    if agent == "claude":
        with suppress(CorralError):  # `problems` reports a file that cannot be read
            found += claude_code.sandboxed_commands(list(map(load, paths)), policy)
    return [Report("note", f"{CLIENTS[agent].title}: {text}", fix) for text, fix in found]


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
