"""Shows a hidden secret to the one command that calls a program which needs it."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from corral.base import locations
from corral.base.errors import CorralError
from corral.base.text import short_path
from corral.git import readonly
from corral.model.policy import Credential, Policy
from corral.model.scope import PathRule, Scope
from corral.sandbox.credentials import calls, sshconfig
from corral.sandbox.job import ExtraAccess
from corral.sandbox.plan import host_sockets

_GIT_REMOTE = ("clone", "fetch", "pull", "push", "ls-remote", "remote", "submodule", "lfs")
_GIT_SIGNS = ("commit", "tag", "merge", "rebase", "cherry-pick", "revert", "am", "pull")

# In a path, $NAME stands for the files that the variable names. ssh's private keys are left out on
# purpose: the ssh agent signs for the command, so the command never sees a key.
READY_MADE = {
    grant.name: grant
    for grant in (
        Credential(
            "ssh",
            programs=("ssh", "scp", "sftp", "rsync", *(f"git {word}" for word in _GIT_REMOTE)),
            paths=("~/.ssh/config", "~/.ssh/config.d", "~/.ssh/known_hosts*", "~/.ssh/*.pub"),
            env=("SSH_AUTH_SOCK",),
        ),
        Credential("signing", programs=tuple(f"git {word}" for word in _GIT_SIGNS)),
        Credential(
            "gh",
            programs=("gh",),
            paths=("~/.config/gh", "$GH_CONFIG_DIR"),
            env=("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
        ),
        Credential(
            "aws",
            programs=("aws",),
            paths=(
                "~/.aws",
                "$AWS_CONFIG_FILE",
                "$AWS_SHARED_CREDENTIALS_FILE",
                "$AWS_WEB_IDENTITY_TOKEN_FILE",
            ),
            env=("AWS_*",),
        ),
        Credential("kubectl", programs=("kubectl", "helm"), paths=("~/.kube", "$KUBECONFIG")),
        Credential(
            "docker",
            programs=("docker", "docker-compose"),
            paths=(
                "~/.docker/config.json",
                "$DOCKER_HOST",
                "/var/run/docker.sock",
                "~/.docker/desktop/docker.sock",
            ),
            env=("DOCKER_AUTH_CONFIG",),
        ),
    )
}
_SSH_SIGNING = Credential("signing", paths=("~/.ssh/*.pub", "~/.ssh/allowed_signers"), env=("SSH_AUTH_SOCK",))
_GPG_PUBLIC = ("pubring.kbx", "pubring.gpg", "public-keys.d", "trustdb.gpg", "gpg.conf", "common.conf")


def granted(
    policy: Policy, programs: frozenset[str], env: Mapping[str, str], *, can_mount: bool
) -> ExtraAccess:
    """What a command that calls `programs` gets. `env` is corral's own, with nothing hidden yet."""
    mounts: dict[str, str] = {}
    shown: dict[str, str] = {}
    shares_connections = False
    for grant in _called(policy.credentials, programs):
        if grant.name == "ssh":
            named, shares_connections = sshconfig.read(policy.scope)
            grant = grant._replace(paths=grant.paths + named)
        elif grant.name == "signing" and _git_setting(policy.scope, "gpg.format") == "ssh":
            grant = _joined(grant, _SSH_SIGNING)
        elif grant.name == "signing":
            mounts |= _gpg_mounts(policy.scope, env)
        shown |= _variables(grant, env)
        mounts |= {path: os.path.realpath(path) for path in _paths(grant, policy.scope, env)}
    if agent := shown.get("SSH_AUTH_SOCK"):
        # Its own place may be in the host's /tmp, where a mount point would outlast the command.
        shown["SSH_AUTH_SOCK"] = "/run/corral-ssh-agent"
        mounts[shown["SSH_AUTH_SOCK"]] = os.path.realpath(agent)
    safe = [(source, place) for place, source in mounts.items() if _may_show(source, place, policy.scope)]
    result = ExtraAccess(tuple(safe), shown)
    return _without_sharing(result, env, can_mount) if shares_connections else result


def _without_sharing(grant: ExtraAccess, env: Mapping[str, str], can_mount: bool) -> ExtraAccess:
    if can_mount:
        config, copy = os.path.realpath(sshconfig.main_file()), sshconfig.copy_without_sharing()
        mounts = ((copy if source == config else source, place) for source, place in grant.mounts)
        return grant._replace(mounts=tuple(mounts))
    if "GIT_SSH" in env:
        return grant
    command = f"{env.get('GIT_SSH_COMMAND', sshconfig.GITS_SSH)} -o ControlPath=none"
    return grant._replace(env={**grant.env, "GIT_SSH_COMMAND": command})


def variables(policy: Policy, programs: frozenset[str], env: Mapping[str, str]) -> set[str]:
    return {name for grant in _called(policy.credentials, programs) for name in _variables(grant, env)}


def missing(policy: Policy, commands: Sequence[Sequence[str]], env: Mapping[str, str]) -> str | None:
    """For a failed command: the line that would have given it a secret which this user has."""
    programs = calls(commands)
    file = short_path(f"{locations.config_dir()}/policy.yaml")
    if policy.credentials:
        # A file cannot have the key twice.
        file += ", or its entry to the list that is there"
    have = {grant.name: grant for grant in _called(policy.credentials, programs)}
    for name, grant in READY_MADE.items():
        called = sorted(programs.intersection(grant.programs))
        needing = [argv for argv in commands if not calls([argv]).isdisjoint(called)]
        if not called or not _is_needed(grant, needing, policy.scope, env):
            continue
        if name not in have:
            return (
                f"{called[0]} ran without your {name} credentials, which the sandbox hides. If it needs them,"
                f" a person can add this line to {file}: credentials: [{name}]"
            )
        if (
            name == "ssh"
            and not os.path.exists(env.get("SSH_AUTH_SOCK", ""))
            and have[name].paths == grant.paths
            and not _names_an_agent(policy.scope)
        ):
            return (
                "the ssh grant uses your ssh agent, and none is running. A person can start one and run"
                " ssh-add, or grant the key itself: credentials: [{name: ssh, paths: [~/.ssh/id_ed25519]}]"
            )
    # pip, npm, uv and cargo call git themselves, out of sight.
    for program, *args in commands if "ssh" not in have and _has_ssh(env) else ():
        if any("git+ssh://" in word for word in args):
            name = os.path.basename(program)
            return (
                f"{name} ran without your ssh credentials, which the sandbox hides."
                f" A person can add this line to {file}: credentials: [{{name: ssh, programs: [{name}]}}]"
            )
    return None


def _called(grants: Iterable[Credential], programs: frozenset[str]) -> list[Credential]:
    whole = (
        _joined(grant, READY_MADE[grant.name]) if grant.name in READY_MADE else grant for grant in grants
    )
    return [grant for grant in whole if not programs.isdisjoint(grant.programs)]


def _joined(one: Credential, other: Credential) -> Credential:
    return Credential(one.name, one.programs + other.programs, one.paths + other.paths, one.env + other.env)


def _variables(grant: Credential, env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if any(fnmatchcase(name, glob) for glob in grant.env)}


def _paths(grant: Credential, scope: Scope, env: Mapping[str, str]) -> list[str]:
    """The grant's files that exist, with symlinked folders resolved."""
    found = []
    for entry in grant.paths:
        if entry.startswith("$"):
            spelled = env.get(entry[1:], "").removeprefix("unix://").split(":")
        else:
            spelled = [locations.home() + entry[1:] if entry.startswith("~") else entry]
        for path in (path for path in spelled if path.startswith("/") and not path.startswith("//")):
            folder, name = os.path.split(path.rstrip("/"))
            real = os.path.realpath(folder)
            if real == folder or scope.access(folder) != "allowed":  # else a command chose where it leads
                found += PathRule(f"{real}/{name}", "", base=real).existing()
    return found


def _may_show(source: str, place: str, scope: Scope) -> bool:
    """No grant reaches corral's own keys, or follows a link that a command could have redirected."""
    own = (locations.state_dir(), locations.config_dir())
    if any(locations.overlaps(source, folder) for folder in own):
        return False
    return os.path.exists(source) and (source == place or scope.access(place) != "allowed")


def _is_needed(
    grant: Credential, commands: list[Sequence[str]], scope: Scope, env: Mapping[str, str]
) -> bool:
    if grant.name == "signing":
        return any(_signs(argv, scope) for argv in commands)
    if grant.name == "ssh":
        return _has_ssh(env) and any(_uses_ssh(argv, scope) for argv in commands)
    return any(map(scope.hides_variable, _variables(grant, env))) or bool(_paths(grant, scope, env))


def _signs(argv: Sequence[str], scope: Scope) -> bool:
    is_tag = "git tag" in calls([argv])
    flags = ("-s", "--sign", "-u", "--local-user") if is_tag else ("-S", "--gpg-sign")
    if any(word.startswith(flags) for word in argv):
        return True
    key = "tag.gpgSign" if is_tag else "commit.gpgSign"
    return _git_setting(scope, key).lower() in ("true", "yes", "on", "1")


def _has_ssh(env: Mapping[str, str]) -> bool:
    return "SSH_AUTH_SOCK" in env or os.path.isdir(f"{locations.home()}/.ssh")


def _names_an_agent(scope: Scope) -> bool:
    return any(map(host_sockets.exists, sshconfig.read(scope).paths))


def _uses_ssh(argv: Sequence[str], scope: Scope) -> bool:
    called = calls([argv])
    if "rsync" in called:
        return any(map(_is_over_ssh, argv[1:]))
    if "git" not in called:
        return True
    if "git remote" in called and {"update", "show", "prune", "set-head"}.isdisjoint(argv):
        return False
    if addresses := [word for word in argv[1:] if "://" in word or ("@" in word and _is_over_ssh(word))]:
        # With the user's url.*.insteadOf applied.
        return any(_is_over_ssh(_git(scope, "ls-remote", "--get-url", "--", url) or url) for url in addresses)
    if "git clone" in called:
        return any(map(_is_over_ssh, argv[1:]))
    return any(map(_is_over_ssh, _git(scope, "remote", "-v").split()))


def _is_over_ssh(url: str) -> bool:
    if "://" in url:
        return url.startswith(("ssh://", "git+ssh://"))
    return ":" in url.partition("/")[0] and not url.startswith("-")


def _git_setting(scope: Scope, key: str) -> str:
    return _git(scope, "config", "--get", key).strip()


def _git(scope: Scope, *args: str) -> str:
    try:
        return readonly.run(scope, ["-C", scope.workspace, *args])
    except readonly.NoEvidence:
        return ""


def _gpg_mounts(scope: Scope, env: Mapping[str, str]) -> dict[str, str]:
    """The public keyring, and in the agent's place its restricted socket, which signs but exports no key."""
    home = os.path.realpath(env.get("GNUPGHOME") or f"{locations.home()}/.gnupg")
    # The agent runs outside the sandbox, and its configuration names programs.
    if not os.path.isdir(home) or scope.access(home) == "allowed":
        return {}
    try:
        gpgconf = [scope.trusted_program("gpgconf"), "--homedir", home]
        subprocess.run(
            [*gpgconf, "--launch", "gpg-agent"], stdin=subprocess.DEVNULL, capture_output=True, cwd="/"
        )
        socket = subprocess.check_output([*gpgconf, "--list-dirs", "agent-extra-socket"])
    except (CorralError, OSError, subprocess.CalledProcessError):
        return {}
    mounts = {f"{home}/{name}": os.path.realpath(f"{home}/{name}") for name in _GPG_PUBLIC}
    return mounts | {f"{home}/S.gpg-agent": os.fsdecode(socket).rstrip("\n")}
