"""Before an agent's tool changes files: keep them for undo, and note that the change is not a person's."""

from corral import evidence
from corral.agents.hook import outcomes
from corral.agents.hook.events import Event
from corral.agents.hook.paths import Access
from corral.base.text import say
from corral.model.policy import Policy
from corral.timeline.tools import Moved, record
from corral.timeline.trash.writer import CannotKeep


def keep(event: Event, touched: list[Access], run_id: str, text: str, policy: Policy) -> str:
    """Returns why something cannot be kept, or else nothing."""
    world = evidence.World(policy.scope, {}, sandboxed=False)
    expected = {
        path: outcome
        for path, outcome in outcomes.of_call(event, touched).items()
        if not world.in_scratch(path) or (isinstance(outcome, Moved) and not world.in_scratch(outcome.to))
    }
    try:
        if expected and (notice := record(run_id, text, event.conversation, policy, expected)):
            say(notice)
    except CannotKeep as error:
        return error.why
    return ""
