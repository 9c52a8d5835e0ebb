"""The text that a client is given to run, from a file or on its stdin.

Text that cannot be seen comes back as its source between two `UNKNOWN` marks, like any unknown word.
"""

from corral.model.effects import UNKNOWN, known, placeholder
from corral.rules.call import Call

_MAX_BYTES = 800_000


def is_unseen(text: str) -> bool:
    return text.lstrip().startswith(UNKNOWN)


def from_file(call: Call, word: str) -> str:
    if word in ("-", "/dev/stdin"):
        return from_stdin(call)
    return placeholder(word) if call.remote else _local_file(call, word)


def from_stdin(call: Call) -> str:
    """Empty where nothing is piped or redirected."""
    if call.stdin.text is not None:
        return call.stdin.text
    if call.stdin.file is not None:
        return "" if call.stdin.file == "/dev/null" else _local_file(call, call.stdin.file)
    if not call.stdin.producers:
        return ""
    program, *files = call.stdin.producers[-1]
    if program == "cat" and files and not any(word.startswith("-") for word in files):
        return "\n".join(_local_file(call, word) for word in files)
    return "" if program == "yes" and not files else placeholder(" ".join(call.stdin.producers[-1]))


def from_argument(call: Call, word: str) -> str:
    """The word itself, or the file's text where it is `$(cat FILE)`."""
    source = word.removeprefix(UNKNOWN).removesuffix(UNKNOWN)
    if not known(word) and known(source) and source.endswith(")"):
        for opening in ("$(cat ", "$(<"):
            if source.startswith(opening):
                return from_file(call, source[len(opening) : -1].strip().strip("'\""))
    return word


def _local_file(call: Call, word: str) -> str:
    """What the file will hold, once the earlier parts of the command have run."""
    path = call.world.target(word, call.cwd, True).path
    # What a hidden file holds must not come out in a verdict.
    if path is None or call.world.scope.hiding(path):
        return placeholder(word)
    memory = call.memory
    written = memory.texts.get(path)
    if written is not None and (path in memory.intact or not call.world.exists(path)):
        return written
    folder, _, name = path.rpartition("/")
    data = call.world.read(path, _MAX_BYTES)
    if data is None or b"\0" in data or (written is None and name in memory.added_to(folder)):
        return placeholder(word)
    return data.decode("utf-8-sig", "replace") + (written or "")
