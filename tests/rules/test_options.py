import getopt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corral.model.effects import UNKNOWN
from corral.rules import patterns
from corral.rules.options import Spec, parse

SPEC = "-f|--force -r|--recursive --follow -t|--target= --backup=?"


def read(line, spec=SPEC):
    parsed = parse(line.split(), spec)
    return [(flag.names[-1], flag.value) for flag in parsed.flags], list(parsed.operands)


@pytest.mark.parametrize(
    ("line", "flags", "operands"),
    [
        ("-rf a", [("--recursive", None), ("--force", None)], ["a"]),
        ("-ftdir a", [("--force", None), ("--target", "dir")], ["a"]),
        ("a --tar -f", [("--target", "-f")], ["a"]),
        ("--forc --fo", [("--force", None), ("--fo", None)], []),
        ("--backup a --backup=b", [("--backup", None), ("--backup", "b")], ["a"]),
        ("- -- -f --", [], ["-", "-f", "--"]),
        ("-t", [("--target", None)], []),
    ],
)
def test_options_are_read_as_getopt_long_reads_them(line, flags, operands):
    assert read(line) == (flags, operands)


def test_a_wrappers_options_end_at_its_first_operand():
    assert read("-f rm -r", Spec(SPEC, permute=False)) == ([("--force", None)], ["rm", "-r"])


def test_go_programs_take_long_options_with_one_dash():
    assert read("-force -target x", Spec(SPEC, bundle=False)) == ([("--force", None), ("--target", "x")], [])


def test_the_source_of_an_unknown_part_holds_no_options():
    part = f"{UNKNOWN}$(tr=1){UNKNOWN}"
    assert read(f"-f{part} a") == ([("--force", None), (f"-{part}", None)], ["a"])
    assert read(f"--{part} -t{part}") == ([(f"--{part}", None), ("--target", part)], [])


def test_any_spelling_finds_an_option():
    parsed = parse(["-ta", "--target=b", "-r", "--force"], SPEC)
    assert (parsed.values("-t"), parsed.value("--target"), parsed.last("-r", "-f")) == (["a", "b"], "b", "-f")


WORDS = ["-f", "-rf", "-t", "-tx", "-ft", "--force", "--rec", "--target", "--tar=x", "--", "-", "a", "b"]


@given(st.lists(st.sampled_from(WORDS), max_size=7))
def test_it_agrees_with_pythons_getopt(words):
    words = [*words, "last"]
    flags, operands = getopt.gnu_getopt(words, "frt:", ["force", "recursive", "follow", "target="])
    parsed = parse(words, SPEC)
    assert list(parsed.operands) == operands
    for (name, value), flag in zip(flags, parsed.flags, strict=True):
        assert name in flag.names and value == (flag.value or "")


@pytest.mark.parametrize(
    ("pattern", "line", "left_over"),
    [
        ("tool box rm|del*", "box delete a b", ("a", "b")),
        ("tool box rm", "rm box", None),
        ("other box", "box", None),
        ("$0 ... rm", "a b rm c", ("c",)),
        ("$0 rm $", "rm a", None),
        ("$0 rm *", "rm a", ("a",)),
        ("$0 !list", "list", None),
        ("$0 rm -f", "--force rm", ()),
        ("$0 rm -f", "rm --force=false", None),
        ("$0 rm !-f", "rm -rf", None),
        ("$0 --target=a*", "-t abc", ()),
        ("$0 rm", "-t rm list", None),
        ("$0 rm", "--unlisted value rm a", ("a",)),
        ("$0 rm", "--unlisted rm a", ("a",)),
        ("$0 rm", f"{UNKNOWN}$FLAGS{UNKNOWN} rm", ()),
        ("$0 rm $?", "rm a", None),
    ],
)
def test_patterns(pattern, line, left_over):
    assert patterns.first([pattern], "tool", parse(line.split(), SPEC)) == left_over
