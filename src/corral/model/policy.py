"""A policy after its layers are merged."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from corral.model.effects import Decision, Needs
from corral.model.scope import PathRule, Scope

PROFILES = ("default", "strict", "readonly", "ci", "unattended")
FILE_NAME = "corral.yaml"


class Options(NamedTuple):
    """The command-line flags that choose or change a policy."""

    profile: str | None = None
    policy: str | None = None
    workspace: str | None = None
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    network: str | None = None


class Match(NamedTuple):
    """Every field that is set must fit; within a field, any entry will do."""

    command: tuple[tuple[str, ...], ...] = ()
    verb: tuple[str, ...] = ()
    rule: tuple[str, ...] = ()
    risk: tuple[str, ...] = ()
    path: tuple[PathRule, ...] = ()
    tool: tuple[str, ...] = ()
    # An operator and a number: (">", 10).
    target_count: tuple[str, int] | None = None
    # "METHOD HOST/PATH", with globs.
    http: tuple[str, ...] = ()

    @property
    def is_about_files(self) -> bool:
        """False for a rule that names only a command or a tool."""
        return bool(self.verb or self.path or self.rule or self.risk or self.http or self.target_count)


class Rule(NamedTuple):
    id: str
    origin: str
    match: Match
    decision: Decision | None = None
    reason: str = ""
    hint: str = ""
    max_per_hour: int | None = None
    # One group for each requirement; a target must lie in some path of every `path_in` group.
    path_in: tuple[tuple[PathRule, ...], ...] = ()
    path_not_in: tuple[PathRule, ...] = ()
    # Whether `require` holds an approval, even one without signatures.
    approval: bool = False
    needs: Needs = Needs()
    # Whether it stands in a project's own policy file.
    in_project: bool = False

    @property
    def restricts(self) -> bool:
        """Whether it asks, denies or requires anything."""
        requires = self.path_in or self.path_not_in or self.approval or self.needs != Needs()
        return self.decision in ("ask", "deny") or bool(requires)


class Network(NamedTuple):
    mode: Literal["host", "none", "allowlist"] = "host"
    allow: tuple[str, ...] = ()
    unlisted: Literal["ask", "deny"] = "ask"
    # Ports of the sandbox that the host's loopback can reach.
    publish: tuple[int, ...] = ()


class Databases(NamedTuple):
    # URLs of servers that neither their port nor the environment gives away.
    servers: tuple[str, ...] = ()
    # Globs on HOST/DATABASE. Every loopback address and unix socket is "localhost".
    scratch: tuple[str, ...] = ("localhost/test_*", "localhost/*_test")
    max_rows: int = 1000
    # For a connection to another host whose statements cannot be read.
    unseen: Literal["ask", "allow"] = "ask"
    # Globs on HOST:PORT, for servers whose connections corral does not try to read.
    untouched: tuple[str, ...] = ()


class Service(NamedTuple):
    """An HTTP API whose requests are judged. `host` is HOST, HOST:PORT or a ready-made name."""

    host: str
    # The variable that holds the secret. Commands find a placeholder in it.
    env: str = ""


class Credential(NamedTuple):
    """Secrets shown to a command that calls one of `programs`. A ready-made grant has only a name."""

    name: str
    programs: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    env: tuple[str, ...] = ()


class Approval(NamedTuple):
    timeout_seconds: int = 120
    terminal: bool = True
    webhook: str | None = None
    # Else the token comes from CORRAL_WEBHOOK_TOKEN.
    webhook_token_file: str | None = None
    # How long a request, and an approval that nobody used, stay good.
    expiry_seconds: int = 3600
    # Whether a person may allow a rule for an hour or for good, or approve a plan.
    grants: bool = True
    # The window over which `target_count` adds up.
    count_window_seconds: int = 600
    stop_after_refusals: int | None = None
    # Each is "desktop", an Apprise URL, or a command's words.
    notify: tuple[str | tuple[str, ...], ...] = ()


class Audit(NamedTuple):
    mode: Literal["write_before_exec"] = "write_before_exec"
    failure: Literal["block"] = "block"
    signing_key: str = "audit"
    # Reads a message on stdin and prints its Ed25519 signature; `public_key` checks it.
    signing_command: tuple[str, ...] = ()
    public_key: str | None = None
    rotate_size: int = 64_000_000


class Trash(NamedTuple):
    max_size: int = 5_000_000_000
    max_file_size: int = 1_000_000_000
    max_age_days: int = 14


class Limits(NamedTuple):
    memory: int | None = None
    processes: int | None = None
    file_size: int | None = None


class Policy(NamedTuple):
    scope: Scope
    name: str = "default"
    profile: str = "default"
    network: Network = Network()
    rules: tuple[Rule, ...] = ()
    # Name to OpenSSH public key.
    approvers: Mapping[str, str] = {}
    approval: Approval = Approval()
    audit: Audit = Audit()
    trash: Trash = Trash()
    limits: Limits = Limits()
    credentials: tuple[Credential, ...] = ()
    databases: Databases = Databases()
    services: tuple[Service, ...] = ()
    # "ask" asks before every destructive verb, even where nothing of value would be lost.
    # "unless_undoable" passes what a rewind can take back.
    destructive_verbs: Literal["by_loss", "ask", "unless_undoable"] = "by_loss"
    # "auto" runs without the guard, and says so, where the kernel cannot offer it.
    guard: Literal["auto", "required", "off"] = "auto"
    # "auto" falls back to Landlock where bubblewrap cannot start.
    sandbox: Literal["auto", "bubblewrap", "landlock"] = "auto"
    old_landlock: bool = False
    # Of everything above: an approval is bound to it.
    sha256: str = ""
    # The layers that were read, and what was left out of an untrusted one.
    sources: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # The arguments of `policy.load`, so that it can be loaded again.
    loaded_with: tuple[Options, str] = (Options(), "/")

    @property
    def workspace(self) -> str:
        return self.scope.workspace
