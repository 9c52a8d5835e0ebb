"""What an allow rule on a command covers: what its own words would ask about, and only the targets it names.

`git push` covers every plain push. `git push origin feat/*` covers neither `feat/x main` nor `feat/x:main`.
"""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from corral.base.locations import inside
from corral.git import commandline
from corral.model.effects import Effect, known, shown
from corral.rules import accounts, options, registry

# With one of these a command acts on more than its operands.
_WIDENING = ("--all", "-A", "--all-namespaces", "--tags", "--mirror", "--branches", "--selector")
# Their targets start with the subcommand's words.
_CATCH_ALLS = ("account.change", "account.delete", "gcloud.change", "azure.change")
# kubectl's other verbs take the kind of object first.
_KUBECTL_WITHOUT_KIND = {"drain", "cordon", "uncordon", "run", "cp", "debug"}


def covers(
    words: tuple[str, ...], effect: Effect, named: Sequence[Effect], *, any_rule: bool = False
) -> bool:
    """`named` are the effects of the rule's `words`. With `any_rule`, other keys have chosen the effect."""
    named = [each for each in named if each.rule != "run" and not _is_group(each, words, effect)]
    same = [each for each in named if each.rule == effect.rule]
    # Words that ask nothing by themselves ("kubectl") stand for all that the program does.
    if named and not same and not any_rule:
        return False
    if paths := [target.path for each in same for target in each.targets if target.path]:
        return all(_is_at(target.path, paths) for target in effect.targets)
    return _keeps_option_values(words, effect.argv) and _keeps_to_names(words, effect, same or named)


def _is_group(named: Effect, words: tuple[str, ...], effect: Effect) -> bool:
    """`fly apps` has no verb. It asks only because corral cannot tell that from a verb it does not know."""
    if named.rule != "account.change" or accounts.verb_at(_operands(words)) is not None:
        return False
    return accounts.verb_at(_operands(effect.argv)) is not None


def _is_at(path: str | None, globs: Sequence[str]) -> bool:
    return path is not None and any(fnmatchcase(path, glob) or inside(path, glob) for glob in globs)


def _keeps_to_names(words: tuple[str, ...], effect: Effect, named: Sequence[Effect]) -> bool:
    subjects = _subjects(effect)
    globs = [subject for each in named if not _on_paths(each) for subject in _subjects(each)]
    if not globs:
        # The rule's words may be harmless by themselves, and still name a target: `docker rm web`.
        globs = [word for word in _operands(words) if any(fnmatchcase(each, word) for each in subjects)]
    if not globs and not any(map(_names_clean_files, named)):
        return True
    if any(word.partition("=")[0] in _WIDENING and word not in words for word in effect.argv):
        return False
    if any(
        not known(word) and shown(word) in (target.text for target in effect.targets) for word in effect.argv
    ):
        return False
    if not effect.rule.startswith("git.push") and _all_fit(_operands(effect.argv), _operands(words)):
        return True
    return bool(subjects) and _all_fit(subjects, globs)


def _on_paths(effect: Effect) -> bool:
    return any(target.path for target in effect.targets)


def _names_clean_files(effect: Effect) -> bool:
    """`git restore a.py` has no target while a.py has no edits."""
    return effect.verb == "discard" and bool(_operands(("git", *commandline.parse(effect.argv).args)))


def _operands(argv: Sequence[str]) -> list[str]:
    return [word for word in argv[1:] if not word.startswith("-")]


def _all_fit(texts: Sequence[str], globs: Sequence[str]) -> bool:
    return all(any(text == glob or fnmatchcase(text, glob) for glob in globs) for text in texts)


def _subjects(effect: Effect) -> list[str]:
    """The things acted on, without the words that say where they are or of what kind."""
    texts = [target.text for target in effect.targets]
    if effect.rule.startswith("git.push"):
        # The remote comes first, and what a refspec changes is its right side.
        return [f"{texts[0]} {each.rpartition(':')[2].removeprefix('+')}" for each in texts[1:]]
    if effect.rule in _CATCH_ALLS:
        at = accounts.verb_at(texts)
        if at is None:
            # An unknown verb is taken to follow one group, and to be a plain word.
            return [text for at, text in enumerate(texts) if at > 1 or not re.fullmatch("[a-z_:-]+", text)]
        return texts[at + 1 :]
    if effect.rule == "aws.change":
        return texts[1:]
    if effect.rule.startswith("kubernetes.") and _KUBECTL_WITHOUT_KIND.isdisjoint(effect.argv):
        return texts if "/" in "".join(texts[:1]) else texts[1:]
    return texts


def _keeps_option_values(words: tuple[str, ...], argv: tuple[str, ...]) -> bool:
    """An option that the rule gives a value may not come again with another: `-target=a -target=b`."""
    specs = [entry.spec for entry in registry.entries(os.path.basename(argv[0])) if entry.options]
    for spec in specs or [options.Spec()]:
        allowed, given = options.parse(words[1:], spec), options.parse(argv[1:], spec)
        for flag in allowed.flags:
            if flag.value is not None and not _all_fit(
                given.values(*flag.names), allowed.values(*flag.names)
            ):
                return False
    return True
