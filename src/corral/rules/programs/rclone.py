"""rclone on a local folder is judged like rm, by the files that would be lost."""

from collections.abc import Iterator

from corral.model.effects import Effect, known
from corral.rules.call import Call
from corral.rules.options import Parsed

# Which operand each of these deletes from.
_EMPTIED = {"purge": 1, "delete": 1, "deletefile": 1, "sync": 2}


def locate(call: Call, parsed: Parsed, effect: Effect) -> Iterator[Effect]:
    at = _EMPTIED.get(parsed.operands[0])
    word = parsed.operands[-1]
    # A remote is written `name:path`.
    if at == len(parsed.operands) - 1 and ":" not in word and known(word):
        effect = effect._replace(verb="delete", targets=(call.target(word, True),), decision=None)
    yield effect
