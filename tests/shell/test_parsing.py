import sys

import pytest

from corral.shell.limits import Budget
from corral.shell.parsing import scanner, syntax
from tests.support.verdicts import stopped_by, verdict


@pytest.mark.parametrize(
    "script",
    [
        # bashlex alone raises on these,
        "",
        "# a comment",
        "cat <<'E'\nmark 1\nE\nmark 2",
        "mark $((1+1))",
        "[[ -f a.txt ]] && mark 1",
        "case a in a) mark 1;; esac",
        "time mark 1",
        'a=(1 2); mark "${a[@]}"',
        ": $(mark 1 && mark 2)",
        "coproc mark 1; wait",
        ": `: \\`mark 1\\``",
        # misses the command in these,
        ": ${x:-$(mark 1)}",
        "cat <<E\n$(mark 1)\nE",
        ": $(ls\nmark 1)",
        ": 'a'$(mark 1)'b'",
        ">/dev/null x=1 mark 1",
        # invents one in these,
        "x='$(mark 1)'",
        "if true; then cat <<E\nmark 1\nE\nfi",
        # never returns from these,
        "x='${'; mark \"$x\"",
        "mark -e's/${/x/' f",
        # and unquotes these wrongly.
        "mark \"a\\b\" x'a\"b' $'rm'",
        "d=1; mark '$d' \"$d\"",
    ],
)
def test_what_bashlex_gets_wrong_is_read_as_bash_reads_it(bench, script):
    assert bench.found(script) == bench.ran(script)
    assert [effect for effect in bench.effects(script) if effect.decision == "ask"] == []


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("echo 'a", "a ' is never closed"),
        ('echo "a', 'a " is never closed'),
        ("echo $(a", "a ) is missing"),
        ("echo ${a", "a } is missing"),
        ("ls; done", "unexpected `done`"),
        ("ls &&", "ends in the middle of a command"),
        ("ls >", "a word is missing"),
        ("ls -l() { a; }", "unexpected `(`"),
        ("(ls) ls", "unexpected word"),
        ("ls; }; { ls", "unexpected `}`"),
        ("echo a\0b", "NUL"),
    ],
)
def test_text_that_is_not_bash_is_asked_about_with_the_cause(here, script, why):
    [finding] = verdict(script, here).findings
    assert (finding.rule, finding.decision) == ("shell.unparsed", "ask")
    assert why in finding.reason


def test_the_lines_before_a_syntax_error_are_judged_since_bash_runs_them(here):
    assert stopped_by("touch infra/x\nls )", here) >= {"path.denied", "shell.unparsed"}
    assert stopped_by("touch infra/x\necho 'a", here) >= {"path.denied", "shell.unparsed"}


def test_and_binds_tighter_than_a_semicolon_and_an_ampersand_takes_the_whole_chain():
    [line] = scanner.parse("a; b && c | d & e", Budget()).items
    first, job, last = line.items
    assert [type(node) for node in (first, job, last)] == [syntax.Simple, syntax.Background, syntax.Simple]
    assert [(operator, type(node)) for operator, node in job.body.rest] == [("&&", syntax.Pipeline)]


PARSE = (
    "from corral.shell import limits; from corral.shell.parsing import scanner;"
    " scanner.parse('a | b', limits.Budget())"
)


def test_a_warm_parser_imports_neither_bashlex_nor_inspect(project):
    code = f"{PARSE}; import sys; print(*sys.modules)"
    project.host(sys.executable, "-c", code, check=True)
    loaded = project.host(sys.executable, "-c", code, check=True).stdout.split()
    assert "corral.shell.parsing.lalr" in loaded
    assert {"bashlex", "bashlex.yacc", "inspect"}.isdisjoint(loaded)


@pytest.mark.parametrize("cache", ["warm", "damaged"])
def test_another_user_of_bashlex_in_the_process_is_unharmed(project, cache):
    project.host(sys.executable, "-c", PARSE, check=True)
    if cache == "damaged":
        [tables] = project.state.glob("cache/bashlex.*")
        tables.write_bytes(tables.read_bytes()[:999])
    code = f"{PARSE}; import bashlex; print(bashlex.parse('a | b')[0].kind); {PARSE}"
    assert project.host(sys.executable, "-c", code, check=True).stdout == "pipeline\n"
