"""Names the rule that made a command fail, where the command says only "Read-only file system"."""

import os
from collections.abc import Iterable, Iterator

from corral.base.locations import overlaps
from corral.base.text import quote, short_path, size
from corral.model.effects import Effect, known
from corral.model.scope import SYSTEM, Scope
from corral.sandbox import launch
from corral.sandbox.credentials import secrets
from corral.sandbox.diagnose import hidden_variables, host_resources
from corral.sandbox.job import Job, Outcome
from corral.sandbox.plan import pnpm

_MOST_WORDS = 200
_GPU_PROGRAMS = ("nvidia-smi", "rocm-smi", "amd-smi", "rocminfo", "clinfo", "vulkaninfo")
# By SIGHUP, SIGINT, SIGPIPE or SIGTERM.
_ENDED_FROM_OUTSIDE = (129, 130, 141, 143)
# By SIGXFSZ.
_FILE_TOO_LARGE = 153
# These write to no argument, and their failure often only reports what they found.
_ONLY_READ = {
    *("[", "test", "cat", "cmp", "diff", "grep", "egrep", "fgrep", "rg", "ls", "stat", "head", "tail"),
    *("wc", "find", "du", "file", "less", "echo", "printf", "which", "type", "readlink", "realpath", "cd"),
}


def failure(job: Job, effects: Iterable[Effect], outcome: Outcome) -> str | None:
    """The most certain cause first."""
    if outcome.exit_code in _ENDED_FROM_OUTSIDE:
        return None
    if outcome.exit_code == _FILE_TOO_LARGE and (largest := job.policy.limits.file_size) is not None:
        return f"it tried to make a file larger than {size(largest)} (limits.file_size)"
    scope, effects = job.policy.scope, list(effects)
    commands = [effect.argv for effect in effects if effect.verb == "run" and effect.argv] or [
        tuple(job.argv)
    ]
    # Interactive programs save their history on the way out, however they end.
    blocked = "" if outcome.blocked.endswith("history") else outcome.blocked
    return (
        (_about(blocked, scope, may_write=True) if blocked else None)
        or _about_mentioned(job, effects, commands)
        or (_about_network(job) if outcome.cut_off else None)
        or secrets.missing(job.policy, commands, job.env)
        or _about_tools(job)
        or _about_git(job)
        # Either may be incidental, so neither hides the other.
        or ". Also, ".join(
            filter(None, (blocked and _about_outside(blocked), hidden_variables.about(job, commands)))
        )
        or foreign_workspace(scope)
    )


def foreign_workspace(scope: Scope) -> str | None:
    """A line for root, who has no capabilities in the sandbox and cannot write to another user's files."""
    if os.geteuid() != 0 or not scope.writable_root(scope.workspace) or not os.path.isdir(scope.workspace):
        return None
    status = os.stat(scope.workspace)
    if status.st_uid == 0 or status.st_mode & (0o020 if status.st_gid == os.getegid() else 0o002):
        return None
    return (
        f"{short_path(scope.workspace)} belongs to user {status.st_uid}, and in the sandbox root cannot write"
        " to another user's files; run corral as that user"
    )


def missing_allowed(scope: Scope) -> list[str]:
    """The allowed paths that nothing can be mounted on, and that no command can create."""
    return [
        root
        for root in scope.allowed
        if not os.path.lexists(root) and not scope.writable_root(os.path.dirname(root))
    ]


def _about_mentioned(job: Job, effects: list[Effect], commands: list[tuple[str, ...]]) -> str | None:
    by_git = "git" in job.programs and job.policy.scope.git != "readonly"
    for path, may_write in list(dict.fromkeys(_mentioned(job, effects, commands)))[:_MOST_WORDS]:
        if line := _about(path, job.policy.scope, may_write and not (by_git and "/.git" in path)):
            return line
    return None


def _about_network(job: Job) -> str:
    if job.policy.network.mode == "none":
        return "a connection failed: with `network: none` a command reaches only the sandbox's own localhost"
    return (
        "a connection failed: with `network.allow` a command reaches only the sandbox's own localhost,"
        " and the listed hosts if it uses $https_proxy"
    )


def _about_tools(job: Job) -> str | None:
    if not job.programs.isdisjoint(_GPU_PROGRAMS):
        return host_resources.about_gpu(job.policy.scope)
    store = pnpm.persons_store(job) if "pnpm" in job.programs else None
    if store and pnpm.has_installed_from(store, job) and launch.chosen_backend(job.policy) == "landlock":
        return (
            "under Landlock pnpm has a store of its own, and refuses a node_modules that was installed from"
            f" yours; delete node_modules and install again here, or a person can add --allow {quote(store)}"
        )
    return None


def _about_git(job: Job) -> str | None:
    scope = job.policy.scope
    if "git" in job.programs and scope.git == "readonly" and scope.denying(f"{scope.workspace}/.git"):
        return "if git needed to write: .git is read-only under this policy (scope.git: readonly)"
    if job.git_writable and (repository := _repository_above(scope)):
        return (
            f"if git needed to write: {short_path(repository)}/.git is outside the workspace and read-only;"
            f" use --workspace {quote(repository)}"
        )
    return None


def _about_outside(path: str) -> str:
    failed = f"it could not write {short_path(path)}, outside the allowed paths"
    # A push to a repository on this machine.
    repository = path.partition("/objects/")[0]
    if os.path.isfile(f"{repository}/HEAD"):
        folder = quote(repository)
        return f"{failed}; a person can run `corral policy allow --path {folder}`, or add --allow {folder}"
    return f"{failed}; a person can open a folder with `corral policy allow --path FOLDER`, or with --allow"


def _repository_above(scope: Scope) -> str | None:
    folder = scope.workspace
    while folder != "/" and not os.path.lexists(f"{folder}/.git"):
        folder = os.path.dirname(folder)
    return None if folder in ("/", scope.workspace) or scope.writable_root(folder) else folder


def _mentioned(
    job: Job, effects: list[Effect], commands: list[tuple[str, ...]]
) -> Iterator[tuple[str, bool]]:
    """The paths that the command names, and whether it may have tried to write there."""
    for effect in effects:
        yield from ((target.path, effect.verb != "read") for target in effect.targets if target.path)
    for argv in commands:
        may_write = bool(argv) and os.path.basename(argv[0]) not in _ONLY_READ
        for position, word in enumerate(argv):
            for name in _names_in(word) if known(word) and (position or "/" in word) else ():
                yield os.path.realpath(os.path.join(job.cwd, name)), may_write and position > 0


def _names_in(word: str) -> list[str]:
    """The word, the value of an option, or the quoted strings of a program given as text."""
    if "'" in word or '"' in word:
        return word.replace('"', "'").split("'")[1::2]
    return [word.partition("=")[2] or word]


def _about(path: str, scope: Scope, may_write: bool) -> str | None:
    name = short_path(path, scope.workspace)
    if (rule := scope.hiding(path)) and os.path.lexists(path):
        pattern = short_path(rule.pattern, scope.workspace)
        return f"{name} is hidden in the sandbox (hidden_paths: {pattern}, from {rule.origin})"
    if may_write and (rule := scope.denying(path)) and scope.writable_root(path):
        pattern = short_path(rule.pattern, scope.workspace)
        return f"{name} is read-only in the sandbox (denied_paths: {pattern}, from {rule.origin})"
    if may_write and (root := scope.writable_root(path)) and root in missing_allowed(scope):
        return f"{short_path(root)} is allowed, but only what exists can be made writable; create it first"
    if not os.path.lexists(path):
        return None
    if line := host_resources.about(path, scope):
        return line
    if scope.in_private_tmp(path) and not os.path.lexists(scope.host_path(path)) and path != "/tmp":
        return (
            f"{path} is in the host's /tmp, and the sandbox has its own; share it with --allow {quote(path)}"
        )
    if scope.visible == "system" and not _is_shown(path, scope):
        return f"{name} is not visible under this policy; add it to scope.readable_paths"
    return None


def _is_shown(path: str, scope: Scope) -> bool:
    roots = (*SYSTEM, "/dev", "/proc", "/tmp", scope.workspace, *scope.allowed, *scope.readable)
    return any(overlaps(path, root) for root in roots)
