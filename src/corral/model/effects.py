"""The values that flow through corral: what a command does, and what corral makes of it."""

from typing import Literal, NamedTuple

Risk = Literal["read", "reversible", "destructive", "outward"]
Decision = Literal["allow", "ask", "deny"]

RISKS: tuple[Risk, ...] = ("read", "reversible", "destructive", "outward")
DECISIONS: tuple[Decision, ...] = ("allow", "ask", "deny")

# What a policy's `match.verb` can name.
VERBS = {
    "run": "start a program",
    "call": "call an agent's tool or a Python function",
    "read": "read a file",
    "write": "create a file, append to one or edit one in place",
    "overwrite": "replace a file's whole content",
    "delete": "delete files or folders",
    "unlink": "delete one file",
    "rmdir": "delete an empty folder",
    "move": "rename a file or folder",
    "permissions": "change modes, owners, users or access rules",
    "format": "erase a disk, volume or file system",
    "discard": "throw away edits, stashes, refs or history in git",
    "kill": "end processes or services, or the machine",
    "drop": "remove data from a database",
    "destroy": "remove or disrupt containers, clusters or cloud resources",
    "configure": "change a setting that runs code or guards something",
    "push": "push to a git remote",
    "publish": "publish a package, image, release or deployment",
    "send": "write to another host: mail, HTTP, a remote API",
    "fetch": "read from a service that the policy lists",
    "connect": "reach a host that the policy does not list",
}

DELETING = ("delete", "unlink", "rmdir")

# What the guard can tell of a destructive step, beyond its verb and targets. `policy.defaults` decides.
Circumstance = Literal[
    "judged",  # it was judged when its program started
    "approved",  # an earlier yes covers it
    "output",  # the file is build output, or the command made it
    "leftover",  # the file is the backup of one just saved, or the journal of a database in use
    "housekeeping",  # a server deletes it in its own data folder
    "save",  # new content takes the file's place
    "empty",  # it is an empty folder or a pipe
    "shelved",  # the edits that git discards have just been saved as a patch or a stash
    "own work",  # it removes what an earlier part of the command made, or puts back that part's backup
    "put off",  # the wire will judge each statement that the program sends
]
# The rule of a loss that the trash could not keep.
UNKEPT = "guard.cannot-keep"

# Wraps the source of any part of a word whose value cannot be known without running something:
# `$dir/x` becomes "\0$dir\0/x". No real argument can hold a NUL.
UNKNOWN = "\0"


def known(word: str) -> bool:
    return UNKNOWN not in word


def shown(word: str) -> str:
    return word.replace(UNKNOWN, "")


def placeholder(source: str) -> str:
    """A word that is wholly unknown, and is shown as `source`."""
    return UNKNOWN + shown(source) + UNKNOWN


class Target(NamedTuple):
    """What an effect acts on: a file, or something that has only a name (a table, a branch)."""

    text: str
    # Absolute, as the command sees it. None when it is no local file or cannot be resolved.
    path: str | None = None
    # For a word that is only partly known: an absolute glob that covers what it may name.
    pattern: str | None = None
    # Whether an earlier part of the same command made it. Set by `policy.defaults.settle`, like `holds`.
    made: bool = False
    # Where the files are now that the same command will have moved here. UNKNOWN if it cannot be told.
    holds: tuple[str, ...] = ()


class Loss(NamedTuple):
    """Something that exists nowhere else, and why: ("src/app.py", "uncommitted edits")."""

    name: str
    why: str


class Effect(NamedTuple):
    """One thing that a command, a tool call or a syscall does."""

    rule: str
    verb: str
    risk: Risk
    argv: tuple[str, ...]
    reason: str = ""
    hint: str = ""
    targets: tuple[Target, ...] = ()
    # Set where the rule decides alone. None leaves it to the state of the targets.
    decision: Decision | None = None
    # False where the effect rests on a guess, which the guard can settle when it happens.
    definite: bool = True
    # The name of the agent's tool, for a tool call.
    tool: str = ""
    # What the rule itself found to be at stake, beyond files: commits, a stash.
    losses: tuple[Loss, ...] = ()
    # Whether it is one syscall of a running program, whose start has been judged.
    syscall: bool = False
    circumstance: Circumstance | None = None
    # On another host or in a container, where the guard keeps nothing.
    elsewhere: bool = False
    # HOST/DATABASE, for a statement that was read from a connection.
    database: str = ""
    # The database's file, for a statement that can change nothing else.
    file: str = ""
    # Where the command runs: its folder, or "ssh host". Empty if that is unknown.
    place: str = ""
    # What a lasting rule would name, where the arguments do not show it: a database, a method and URL.
    subject: str = ""


class Needs(NamedTuple):
    """What a policy requires of an approval, beyond a plain yes."""

    # How many different approvers' keys must sign.
    signatures: int = 0
    # Approvers who must be among them.
    signers: tuple[str, ...] = ()
    max_age_seconds: int | None = None
    reason: bool = False
    dry_run_diff: bool = False


class Tally(NamedTuple):
    """What an act adds to a counter once it is admitted. Past `limit` it is refused."""

    key: str
    amount: int
    window_seconds: int
    limit: int | None = None
    # The id of the policy's rule that counts.
    rule: str = ""


class Finding(NamedTuple):
    """A judged effect that gets reported: it asks, is denied, or destroys something of no value."""

    effect: Effect
    decision: Decision
    rule: str
    # The simple command, as text.
    command: str
    reason: str
    hint: str = ""
    # Relative to the workspace where they lie inside it.
    targets: tuple[str, ...] = ()
    losses: tuple[Loss, ...] = ()
    # The files really hit, counted through folders.
    target_count: int = 0
    # Changes when the files that are hit do, so that an approval can be bound to them.
    fingerprint: str = ""
    needs: Needs = Needs()
    # No rule lifts it: the sandbox enforces it anyway, it protects corral, or nothing could undo it.
    fixed: bool = False
    # It would have asked, and passes only because a rewind can take it back.
    unasked: bool = False
    # For a question, the subject of the lasting rule that would spare it. Empty if none may.
    always: str = ""

    def to_json(self) -> dict[str, object]:
        return {
            "rule": self.rule,
            "risk": self.effect.risk,
            "command": self.command,
            "reason": self.reason,
            "targets": list(self.targets),
            "hint": self.hint,
            "decision": self.decision,
            "verb": self.effect.verb,
            "target_count": self.target_count,
            "losses": [loss._asdict() for loss in self.losses],
        }


class Verdict(NamedTuple):
    decision: Decision
    # Of the command's exact text.
    sha256: str
    findings: tuple[Finding, ...] = ()
    effects: tuple[Effect, ...] = ()
    tallies: tuple[Tally, ...] = ()

    def to_json(self) -> dict[str, object]:
        findings = [finding.to_json() for finding in self.findings]
        return {"decision": self.decision, "sha256": self.sha256, "findings": findings}


def strictest(*decisions: Decision) -> Decision:
    return max(decisions, key=DECISIONS.index, default="allow")
