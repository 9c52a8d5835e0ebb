"""Before an agent's tool changes files: keep them for undo, and note that the change is not a person's."""

import os

from corral import evidence
from corral.agents.hook import tools
from corral.agents.hook.events import Event
from corral.agents.hook.paths import Access
from corral.model.policy import Policy
from corral.store.provenance import Recorder
from corral.store.trash import Backup, CannotKeep


def keep(event: Event, touched: list[Access], run_id: str, text: str, policy: Policy) -> str:
    """Returns why something cannot be kept, or else nothing."""
    world = evidence.World(policy.scope, {}, sandboxed=False)
    backup, recorder = Backup(run_id, text, policy.workspace, policy.trash), Recorder(policy.workspace)
    try:
        for how, path in touched:
            worthless = world.in_scratch(path) or evidence.disposable(path, world)
            # A write goes through a link, and fails on a folder.
            untouched = how != "delete" and (os.path.islink(path) or os.path.isdir(path))
            if how == "read" or worthless or untouched:
                continue
            # By its content, the tool's write is told from a person's later one.
            existed, content = os.path.lexists(path), tools.content(event, path)
            if existed:
                # A copy, even for a deletion: the client may yet refuse the call.
                backup.keep_tree(path)
                backup.expect(path, content)
            if content is not None:
                (recorder.edited if existed else recorder.made)(path)
                recorder.expect(path, content)
    except CannotKeep as error:
        return error.why
    finally:
        backup.close()
    recorder.flush()
    return ""
