"""Modes, owners and attributes. Nothing records the old ones, so a sweeping change cannot be undone."""

import stat
from collections.abc import Iterator

from corral.model.effects import Effect, known
from corral.rules.call import Call
from corral.rules.files import acting, arguments

_RECURSIVE = "-R|--recursive --reference= --verbose"


def chmod(call: Call) -> Iterator[Effect]:
    # `-x` and `-rw` are modes, not flags.
    dashed = [word for word in call.args if word[:1] == "-" and word[1:2] and word[1] in "rwxXstugoa"]
    parsed = arguments(
        call._replace(argv=tuple(word for word in call.argv if word not in dashed)), _RECURSIVE
    )
    modes = dashed or ([] if parsed.has("--reference") else list(parsed.operands[:1]))
    files = parsed.operands if dashed or parsed.has("--reference") else parsed.operands[1:]
    clauses = [clause for mode in modes for clause in mode.split(",")]
    if parsed.has("-R") and not (clauses and all(map(_only_grants, clauses))):
        rule = "files.chmod-recursive"
    else:
        rule = "files.chmod-unsafe" if any(map(_is_unsafe, clauses)) else "files.permissions"
    return acting(call, rule, files, follow=True)


def _only_grants(clause: str) -> bool:
    """`a+rX` and `u+w`: how a tree is made readable, or writable to its owner again."""
    who, plus, bits = clause.partition("+")
    return bool(plus) and set(bits) <= set("rwxX" if who in ("u", "") else "rX")


def _is_unsafe(clause: str) -> bool:
    """Setuid or setgid, writable by everybody, or unreadable to the owner."""
    if clause and all(digit in "01234567" for digit in clause):
        mode = int(clause, 8)
        return bool(mode & (stat.S_ISUID | stat.S_ISGID | stat.S_IWOTH)) or not mode & stat.S_IRUSR
    who = clause[: len(clause) - len(clause.lstrip("ugoa"))]
    operator, bits = clause[len(who) : len(who) + 1], clause[len(who) + 1 :]
    if not known(clause) or not operator:
        return False
    owner = not who or "u" in who or "a" in who
    if operator == "-":
        return owner and "r" in bits
    return (
        "s" in bits
        or ("w" in bits and ("o" in who or "a" in who))
        or (operator == "=" and owner and "r" not in bits)
    )


def chown(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, f"{_RECURSIVE} --from= -h|--no-dereference")
    files = parsed.operands if parsed.has("--reference") else parsed.operands[1:]
    rule = "files.chown-recursive" if parsed.has("-R") else "files.permissions"
    return acting(call, rule, files, follow=not parsed.has("-h", "-R"))


def setfacl(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, f"{_RECURSIVE} -m|--modify= -x|--remove= -M= -X= --set= --set-file= --test")
    if not parsed.has("--test"):
        rule = "files.chmod-recursive" if parsed.has("-R") else "files.permissions"
        yield from acting(call, rule, parsed.operands, follow=True)


def setcap(call: Call) -> Iterator[Effect]:
    """A capability is as strong as setuid. Capabilities and files take turns, and `-r` stands for none."""
    words = [word for word in call.args if word != "-q"]
    if not {"-v", "-h", "--help"}.intersection(words):
        files = words[3::2] if words[:1] == ["-n"] else words[1::2]
        yield from acting(call, "files.permissions" if "-r" in words[:1] else "files.chmod-unsafe", files)


def chattr(call: Call) -> Iterator[Effect]:
    files = [word for word in call.args if word[:1] not in "+-="]
    return acting(
        call, "files.chmod-recursive" if "-R" in call.args else "files.permissions", files, follow=True
    )
