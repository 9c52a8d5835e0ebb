"""Formatting or partitioning an image file is judged by that file, like an overwrite."""

from collections.abc import Iterator

from corral.model.effects import Effect, known
from corral.rules.call import Call
from corral.rules.options import Parsed


def locate(call: Call, parsed: Parsed, effect: Effect) -> Iterator[Effect]:
    """Aim the effect at its devices or files. Labels, sizes and a tool's own verbs are neither."""
    words = [word for word in parsed.operands if _names_a_file(call, word)]
    if call.remote or not words:
        yield effect
    else:
        yield effect._replace(targets=tuple(call.target(word, True) for word in words), decision=None)


def _names_a_file(call: Call, word: str) -> bool:
    if "/" in word or not known(word) or word.endswith((".img", ".raw", ".iso")):
        return True
    path = call.target(word, True).path
    return path is not None and call.world.exists(path) and not call.world.is_folder(path)
