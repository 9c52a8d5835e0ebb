import json

import pytest

from corral.cli import SUBCOMMANDS
from corral.model.flags import RUN_FLAGS
from tests.support.hooks import hook


def test_options_end_at_the_programs_name(project):
    assert (
        project.corral("--network=none", "echo", "--profile", "-c", "--help").stdout
        == "--profile -c --help\n"
    )


@pytest.mark.parametrize("lead", [["--"], ["run"], ["run", "--"], ["--reason", "r", "run"]])
def test_a_program_may_share_a_subcommands_name(project, lead):
    project.write("bin/log", "#!/bin/sh\necho mine\n").chmod(0o755)
    assert project.corral(*lead, "log", env={"PATH": f"{project / 'bin'}:/usr/bin"}).stdout == "mine\n"


def test_a_script_takes_arguments_as_bash_does_and_they_are_judged(project):
    assert project.corral("-c", 'echo "$0 $1"', "zero", "one").stdout == "zero one\n"
    assert project.corral("-c", '"$@"', "zero", "rm", "notes.txt").returncode == 126


@pytest.mark.parametrize(
    ("args", "says"),
    [
        (["--profil", "strict", "ls"], "Did you mean --profile?"),
        (["--profile", "strct", "ls"], "default, strict, readonly, ci"),
        (["--network", "off", "ls"], "host or none"),
        (["--timeout", "soon", "ls"], "number of seconds"),
        (["--policy", "missing.yaml", "ls"], "no such policy file"),
        (["--workspace", "", "ls"], "is empty"),
        (["-c"], "needs a value"),
        (["-c", "ls", "-c", "ls"], "twice"),
        (["-v"], "no command"),
    ],
)
def test_bad_usage_is_125_and_says_why(project, args, says):
    done = project.corral(*args)
    assert (done.returncode, done.stdout) == (125, "")
    assert says in done.stderr


@pytest.mark.parametrize(
    ("flags", "accepted"),
    [
        (["--timeout", "1e3"], True),
        (["--timeout=2.5", "--timeout", "90", "--deny=docs"], True),
        (["--timeout", "nan"], False),
        (["--deny="], False),
    ],
)
def test_a_run_the_hook_and_the_prefix_read_flags_alike(project, flags, accepted):
    ended = [
        project.sh("true", *flags),
        hook(project, "Bash", *flags, command="true"),
        project.corral("--as-shell", "true", env={"CORRAL_SHELL_OPTIONS": json.dumps(flags)}),
    ]
    assert [done.returncode for done in ended] == ([0, 0, 0] if accepted else [125, 2, 125])
    assert len({done.stderr for done in ended}) == 1


def test_help_lists_every_option_and_command(project):
    done = project.corral("--help")
    assert done.returncode == 0
    assert [name for name in (*RUN_FLAGS, *SUBCOMMANDS) if f" {name} " not in done.stdout] == []


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_every_command_has_help(project, name):
    done = project.corral(name, "--help")
    assert (done.returncode, done.stdout.split()[:3]) == (0, ["Usage:", "corral", name])


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("corral und", "undo"),
        ("corral --profile st", "strict"),
        ("corral policy tr", "trust"),
        ("corral run --dry", "--dry-run"),
    ],
)
def test_shell_completion(project, typed, offered):
    env = {"_CORRAL_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    done = project.corral(env=env)
    assert (done.returncode, done.stdout) == (0, f"plain,{offered}\n")


def test_verbose_reports_on_stderr_only(project):
    done = project.sh("echo out", "-v")
    assert done.stdout == "out\n"
    assert "verdict" in done.stderr
