"""The parser finds the subcommand that git itself runs."""

import os
import subprocess

import pytest

from corral.git.commandline import CommandLine, parse


@pytest.mark.parametrize(
    ("line", "subcommand", "args"),
    [
        ("git --config-env a.b=C push", "push", ""),
        ("git --attr-source HEAD switch main", "switch", "main"),
        ("git --attr-source=HEAD switch -C main", "switch", "-C main"),
        ("git --super-prefix sub/ read-tree -u", "read-tree", "-u"),
        ("git --help push", "help", "push"),
        ("git -C app -v", "version", ""),
        ("git --no-pager", "help", ""),
        ("git -C", "help", ""),
        ("/usr/lib/git-core/git-push -f origin", "push", "-f origin"),
    ],
)
def test_subcommand(line, subcommand, args):
    assert parse(line.split())[:2] == (subcommand, tuple(args.split()))


@pytest.mark.parametrize(
    "options",
    [
        "-C . -c a.b=c",
        "--config-env a.b=HOME",
        "--config-env=a.b=HOME",
        "--git-dir .git --work-tree .",
        "--namespace push",
        "--shallow-file status",
        "--exec-path=/nowhere -P --bare --literal-pathspecs",
    ],
)
def test_git_agrees(options, tmp_path):
    argv = ["git", *options.split(), "version"]
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    printed = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
    assert printed.stdout.startswith("git version")
    assert parse(argv).subcommand == "version"


def test_options():
    line = parse(["git", "-C", "a", "-C", "", "-C", "b", "--git-dir=x", "--git-dir", "y", "-c", "k=v", "log"])
    assert (line.folder, line.value("--git-dir"), line.values("-c")) == ("a/b", "y", ["k=v"])
    assert parse(["git", "-C", "a", "-C", "/b", "log"]).folder == "/b"
    assert parse([]) == CommandLine("help")
