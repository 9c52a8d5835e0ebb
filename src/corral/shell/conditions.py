"""The tests that can be decided from known words. Loops use them to select files."""

import re
from collections.abc import Sequence
from operator import eq, ge, gt, le, lt, ne
from posixpath import join

from corral.model.effects import known
from corral.shell.expansion.expand import Expander
from corral.shell.expansion.patterns import Pattern, escaped
from corral.shell.parsing import syntax
from corral.shell.parsing.syntax import Node, Word, bare
from corral.shell.state import Flow, State, either

_MAX_MATCHED = 1000
_COMPARISONS = {"-eq": eq, "-ne": ne, "-lt": lt, "-le": le, "-gt": gt, "-ge": ge}


def matches(text: str, pattern: str, expander: Expander) -> bool | None:
    if not known(text + pattern) or len(text) > _MAX_MATCHED or "nocasematch" in expander.state.options:
        return None
    return Pattern(pattern, expander.machine.budget).matches(text)


def of_test(node: syntax.Test, expander: Expander) -> bool | None:
    """The answer of `[[ ]]` or `(( ))`. Its words are expanded even where it cannot be told."""
    words = node.words
    has_pattern = len(words) == 3 and bare(words[1]) in ("=", "==", "!=")
    texts = [expander.string(word) for word in words[: 2 if has_pattern else None]]
    texts += [expander.pattern(words[2])] if has_pattern else []
    if any(bare(word) in (*_COMPARISONS, "-v") for word in words):
        for text in texts:
            expander.number(text)
    if node.is_arithmetic:
        return texts != ["0"] if known(texts[0]) else None
    plain = node.is_single and (len(words) == 1 or (len(words) in (2, 3) and bool(bare(words[-2]))))
    return answer(texts, expander, ends_in_pattern=True) if plain and expander.context.is_repeated else None


def answer(words: Sequence[str], expander: Expander, *, ends_in_pattern: bool = False) -> bool | None:
    """Of `test WORDS` or `[[ WORDS ]]`. None if it cannot be told."""
    if not all(map(known, words)):
        return None
    match words:
        case [left, "=" | "==" | "!=" as operator, right]:
            same = matches(left, right if ends_in_pattern else escaped(right), expander)
            return None if same is None else same != (operator == "!=")
        case [text]:
            return bool(text)
        case [left, operator, right] if operator in _COMPARISONS and all(map(_is_number, (left, right))):
            return bool(_COMPARISONS[operator](int(left), int(right)))
        case ["-z" | "-n" as operator, text]:
            return bool(text) == (operator == "-n")
        case ["-d" | "-f" as operator, word] if word and expander.state.cwd:
            is_folder = expander.machine.can_enter(join(expander.state.cwd, word), None)
            return operator == "-d" if is_folder else None
    return None


def _is_number(text: str) -> bool:
    return re.fullmatch("0|[1-9][0-9]{0,17}", text) is not None


def absent(test: Node, expander: Expander, *, succeeds: bool) -> str | None:
    """The path that holds nothing where a test such as `[ -f FILE ]` has this outcome, if there is one."""
    if isinstance(test, syntax.Not):
        return absent(test.body, expander, succeeds=not succeeds)
    words = _tested_words(test, expander.state)
    negated = bool(words) and bare(words[0]) == "!"
    match words[negated:]:
        case [operator, word] if bare(operator) in ("-e", "-f", "-s") and succeeds == negated:
            fields = expander.fields(word) if all(map(_is_inert, word)) else []
            if len(fields) == 1 and fields[0] == expander.string(word) and expander.state.cwd:
                return join(expander.state.cwd, fields[0]) if known(fields[0]) else None
    return None


def _tested_words(test: Node, state: State) -> list[Word]:
    if isinstance(test, syntax.Test):
        return test.words
    if not isinstance(test, syntax.Simple) or not test.words or test.redirects or test.assignments:
        return []
    name = bare(test.words[0])
    if name in state.functions or name in state.aliases:
        return []
    if name == "[":
        return test.words[1:-1] if bare(test.words[-1]) == "]" else []
    return test.words[1:] if name == "test" else []


def _is_inert(part: syntax.Part) -> bool:
    """Whether it can be expanded a second time without running or changing anything."""
    plain_variable = isinstance(part, syntax.Parameter) and not part.operator and part.index is None
    return plain_variable or isinstance(part, syntax.Text)


def flow(answer: bool | None, state: State) -> Flow:
    return either([state]) if answer is None else Flow([state], []) if answer else Flow([], [state])
