"""Whether a question has been answered already. An approval covers what was shown, and nothing more."""

from typing import Literal

from corral.guard.process import remote
from corral.guard.process.command import Process
from corral.model.effects import DELETING, UNKEPT, Effect

# "judged": the program's own start was judged, and counted, with this very effect.
Approval = Literal["judged", "approved"]

FURTHER_DELETIONS = "deletions"
FURTHER_OVERWRITES = "overwrites"


def approval(process: Process, effect: Effect, rule: str) -> Approval | None:
    """What settles the question that `rule` would ask about a process's effect, if anything does."""
    command, is_built_in = process.command, rule == effect.rule
    paths = [target.path for target in effect.targets if target.path]
    if effect.syscall and effect.verb in DELETING and effect.rule != UNKEPT:
        deleting = [permit for permit in process.permits if permit.effect.verb in DELETING]
        if deleting and all(
            any(permit.reaches(command.origin(path)) for permit in deleting) for path in paths
        ):
            return "judged"
    if extent(effect, rule) in command.granted:
        return "approved"
    if effect.rule == UNKEPT:
        return None
    if remote.is_from_wire(effect):
        return "approved" if remote.is_approved(process, effect, rule) else None
    if not effect.syscall:
        # A program may be started again under another name, as by a launcher.
        again = (permit for permit in process.permits if permit.effect.argv[1:] == effect.argv[1:])
        is_covered = any(permit.rule == rule and permit.asked for permit in again) or any(
            permit.covers(effect, rule) for permit in process.offered
        )
        return "approved" if is_covered else None
    if is_built_in and effect.verb == "overwrite" and FURTHER_DELETIONS in command.granted:
        return "approved"
    verbs = set(DELETING) if effect.verb in DELETING else {effect.verb}
    if is_built_in and effect.circumstance == "save":
        verbs.add("write")  # `sed -i` edits a file by replacing it
    for permit in process.offered + process.permits:
        is_same_question = is_built_in or (permit.asked and permit.rule == rule)
        if is_same_question and permit.effect.verb in verbs and all(map(permit.names, paths)):
            return "approved"
    return None


def extent(effect: Effect, rule: str) -> str | None:
    """What a yes to `rule`'s question settles for the rest of the command. None if only the effect itself."""
    if remote.is_from_wire(effect):
        return remote.extent(effect, rule)
    if effect.rule == UNKEPT:
        return f"unkept: {effect.losses[0].why}"
    if effect.verb in DELETING and effect.targets and all(target.path for target in effect.targets):
        return FURTHER_DELETIONS if rule == effect.rule else f"rule {rule}"
    return FURTHER_OVERWRITES if effect.circumstance == "save" and rule == effect.rule else None
