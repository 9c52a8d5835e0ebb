"""The options of a run, as data: the quick parser and click's help both read this table."""

from typing import NamedTuple


class Flag(NamedTuple):
    # The name of its value; empty for a switch.
    value: str
    help: str
    repeats: bool = False


POLICY_FLAGS = {
    "--profile": Flag("NAME", "The base policy: default, strict, readonly or ci."),
    "--policy": Flag("FILE", "A policy file, applied after the others."),
    "--workspace": Flag("DIR", "The project. Default: the nearest folder upward with corral.yaml or .git."),
    "--allow": Flag("PATH", "Make a path writable, or lift its deny. Repeatable.", repeats=True),
    "--deny": Flag("PATH", "Keep a path read-only. Repeatable.", repeats=True),
    "--network": Flag("host|none", "Share the host's network, or have none."),
}
RUN_FLAGS = {
    "-c": Flag("SCRIPT", "Run a bash command line."),
    **POLICY_FLAGS,
    "--dry-run": Flag("", "Show the files that the command would change, and change none."),
    "--reason": Flag("TEXT", "Why the command is needed: shown to the approver, and logged."),
    "--timeout": Flag("SECONDS", "End the command and all that it started after this long."),
    "-v": Flag("", "Report each step on stderr."),
}
NETWORKS = ("host", "none")
