"""Whether a policy's rule is about a given effect."""

import os
import posixpath
import re
from fnmatch import fnmatchcase
from itertools import pairwise

from corral.base.locations import inside
from corral.model.effects import UNKNOWN, Effect, Target
from corral.model.policy import Match
from corral.model.scope import PathRule

# A rule's verb also covers the other ways of doing the same thing.
_COVERS = {"delete": ("delete", "unlink", "rmdir"), "unlink": ("unlink", "delete")}


def fits(match: Match, effect: Effect, *, guessing: bool = False) -> bool:
    """Everything but paths and counts. With `guessing`, a word of unknown value fits any."""
    if match.verb and not any(effect.verb in _COVERS.get(verb, (verb,)) for verb in match.verb):
        return False
    if match.risk and effect.risk not in match.risk:
        return False
    if match.rule and not any(fnmatchcase(effect.rule, glob) for glob in match.rule):
        return False
    if match.tool and not (effect.tool and any(fnmatchcase(effect.tool, glob) for glob in match.tool)):
        return False
    if match.http and not any(is_request(pattern, effect, guessing) for pattern in match.http):
        return False
    return not match.command or any(is_command(words, effect.argv, guessing) for words in match.command)


def is_request(pattern: str, effect: Effect, guessing: bool = False) -> bool:
    """Whether the effect is a request that fits "METHOD HOST/PATH". A host without a port fits any port."""
    if not effect.rule.startswith(("http.", "api.")) or not effect.targets:
        return False
    unknown_parts = (part for word in effect.argv for part in word.split(UNKNOWN)[1::2])
    if not guessing and any(part in effect.targets[0].text for part in unknown_parts):
        return False
    wanted_method, wanted_host, wanted_path = _parts_of_request(pattern)
    method, host, path = _parts_of_request(effect.targets[0].text)
    if not re.search(r":[0-9*]+$", wanted_host):
        host = re.sub(r":[0-9]*$", "", host)
    # A server reads `/search/../admin` and `/%61dmin` as `/admin`.
    path = re.sub("%([0-7][0-9a-fA-F])", lambda code: chr(int(code[1], 16)), path)
    path = posixpath.normpath(re.sub("/+", "/", path))
    paths = (path, f"{path}/") if path != "/" else (path,)
    fits_path = any(fnmatchcase(each, wanted_path) for each in paths)
    return (
        fits_path
        and fnmatchcase(method, wanted_method)
        and fnmatchcase(host, wanted_host.replace("[", "[[]"))
    )


def _parts_of_request(text: str) -> tuple[str, str, str]:
    method, _, address = text.partition(" ")
    host, _, path = re.sub(r"^\w+://", "", address).partition("/")
    return method, host, f"/{path}"


def is_command(pattern: tuple[str, ...], argv: tuple[str, ...], guessing: bool = False) -> bool:
    """Whether `argv` is the command that `pattern` names, whatever else it is given.

    `git push` is `git -C app push origin`, but not `git stash push`.
    """
    if not argv or not pattern:
        return False
    program = argv[0] if "/" in pattern[0] else os.path.basename(argv[0])
    if not fnmatchcase(_plain(program), _plain(pattern[0])):
        return False
    options = [word for word in pattern[1:] if _is_option(word)]
    operands = [word for word in pattern[1:] if not _is_option(word)]
    return all(_has_option(option, argv[1:]) for option in options) and _lead(operands, argv[1:], guessing)


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _plain(word: str) -> str:
    return os.path.normpath(word) if "/" in word and "://" not in word else word


def _has_option(option: str, args: tuple[str, ...]) -> bool:
    if any(fnmatchcase(arg, option) or arg.startswith(option + "=") for arg in args):
        return True
    if option.startswith("--"):
        name, _, value = option.partition("=")
        return bool(value) and any(arg == name and fnmatchcase(after, value) for arg, after in pairwise(args))
    letters = "".join(arg[1:] for arg in args if _is_option(arg) and arg[1:].isalnum())
    return all(letter in letters for letter in option[1:])


def _lead(operands: list[str], args: tuple[str, ...], guessing: bool) -> bool:
    """Whether the operands come first, in order. A word right after an option may be its value."""
    wanted = list(operands)
    after_option = False
    for arg in args:
        if not wanted:
            break
        if _is_option(arg):
            name, joined, value = arg.partition("=")
            after_option = not joined and name != "--"
            if joined and fnmatchcase(value, wanted[0]):
                wanted.pop(0)
            continue
        if fnmatchcase(_plain(arg), _plain(wanted[0])):
            wanted.pop(0)
        elif guessing and UNKNOWN in arg and not after_option:
            return True
        elif not after_option:
            return False
        after_option = False
    return not wanted


def within(target: Target, rules: tuple[PathRule, ...]) -> bool:
    return target.path is not None and any(rule.covers(target.path) for rule in rules)


def reaches(target: Target, rules: tuple[PathRule, ...], verb: str) -> bool:
    """Like `within`, but deleting or moving a folder also reaches what is in it."""
    if target.path is None:
        return False
    if within(target, rules):
        return True
    folder = target.path
    return verb in ("delete", "move", "permissions", "discard") and any(
        inside(path, folder)
        for rule in rules
        if inside(rule.base, folder) or (rule.is_glob and inside(folder, rule.base))
        for path in rule.existing()
    )


def compare(count: int, comparison: tuple[str, int]) -> bool:
    operator, number = comparison
    return ("<" if count < number else ">" if count > number else "=") in operator
