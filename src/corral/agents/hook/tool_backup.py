"""Before an agent's tool changes files: keep them for undo, and note that the change is not a person's."""

import os

from corral import evidence
from corral.agents.hook import tools
from corral.agents.hook.events import Event
from corral.agents.hook.paths import Access
from corral.base.text import say
from corral.model.policy import Policy
from corral.timeline.tools import DELETED, Expected, record
from corral.timeline.trash.writer import CannotKeep


def keep(event: Event, touched: list[Access], run_id: str, text: str, policy: Policy) -> str:
    """Returns why something cannot be kept, or else nothing."""
    world = evidence.World(policy.scope, {}, sandboxed=False)
    expected: dict[str, Expected] = {}
    for how, path in touched:
        # A write goes through a link, and fails on a folder.
        untouched = how != "delete" and (os.path.islink(path) or os.path.isdir(path))
        if not (how == "read" or world.in_scratch(path) or untouched):
            expected[path] = DELETED if how == "delete" else tools.content(event, path)
    try:
        if expected and (notice := record(run_id, text, event.conversation, policy, expected)):
            say(notice)
    except CannotKeep as error:
        return error.why
    return ""
