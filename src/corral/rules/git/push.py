"""Subcommands that change another repository."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from corral.evidence.git import NoEvidence
from corral.git.config import is_true
from corral.model.effects import Effect
from corral.rules.git import refs
from corral.rules.git.command import Command
from corral.rules.options import Parsed

_TO_UPSTREAM = ("upstream", "tracking")
_PUSH = (
    "-f|--force --force-with-lease=? --force-if-includes --mirror -d|--delete --prune -n|--dry-run"
    " --no-dry-run"
    " -o|--push-option= --repo= --receive-pack|--exec= --recurse-submodules= --follow-tags"
    " --porcelain --progress"
)


def push(git: Command) -> Iterator[Effect]:
    parsed = git.parse(_PUSH)
    for script in parsed.values("--receive-pack"):
        yield from git.running(script)
    if parsed.last("-n", "--no-dry-run") == "-n":
        return
    try:
        settings = git.settings()
    except NoEvidence:
        settings = git.earlier.settings + git.given_settings()
    remote = parsed.operands[0] if parsed.operands else parsed.value("--repo")
    if _stays_in_scratch(git, remote, settings):
        return
    refspecs = [*parsed.operands[1:], *_of_remote(settings, remote, "push")]
    if _is_forced(parsed, refspecs) or any(map(is_true, _of_remote(settings, remote, "mirror"))):
        rule = "git.push-force"
    elif parsed.has("-d", "--prune") or any(refspec[:1] == ":" and refspec != ":" for refspec in refspecs):
        rule = "git.push-delete"
    else:
        rule = "git.push"
    named = (_with_destination(refspec, remote, settings) for refspec in parsed.operands[1:])
    yield git.effect(rule, [*parsed.operands[:1], *named])


def _with_destination(refspec: str, remote: str | None, settings: list[tuple[str, str]]) -> str:
    """The settings can send a branch that is named alone to another one."""
    if ":" in refspec:
        return refspec
    branch, stored = refspec.removeprefix("+").removeprefix("refs/heads/"), dict(settings)
    found = [stored.get(f"branch.{branch}.merge", "")] if stored.get("push.default") in _TO_UPSTREAM else []
    for mapping in _of_remote(settings, remote, "push"):
        source, _, destination = mapping.removeprefix("+").removeprefix("refs/heads/").partition(":")
        start, _, end = source.partition("*")
        if fnmatchcase(branch, source):
            found.insert(0, destination.replace("*", branch.removeprefix(start).removesuffix(end)))
    there = "".join(found[:1]).removeprefix("refs/heads/")
    return refspec if there in ("", branch) else f"{refspec}:{there}"


def _is_forced(parsed: Parsed, refspecs: list[str]) -> bool:
    # `--force-w` and `--forc` are ambiguous to the parser here, and need not be to every git.
    abbreviated = any(not flag.listed and flag.names[0].startswith("--forc") for flag in parsed.flags)
    return (
        abbreviated
        or parsed.has("-f", "--force-with-lease", "--mirror")
        or any(word[:1] == "+" for word in refspecs)
    )


def _of_remote(settings: list[tuple[str, str]], remote: str | None, name: str) -> list[str]:
    """The values of one of a remote's keys. Of every remote's, if none is named."""
    return [
        value
        for key, value in settings
        if key.startswith("remote.")
        and key.endswith(f".{name}")
        and remote in (None, key[len("remote.") : -len(name) - 1])
    ]


def _stays_in_scratch(git: Command, remote: str | None, settings: list[tuple[str, str]]) -> bool:
    """Test suites push between throwaway repositories."""
    if not git.world.sandboxed or not git.in_scratch() or any(key.startswith("url.") for key, _ in settings):
        return False
    urls = _of_remote(settings, remote, "url") + _of_remote(settings, remote, "pushurl") or [remote or ""]
    places = [url.removeprefix("file://") for url in urls]
    paths = [
        None if ":" in place or "/" not in place else git.call.target(place, follow=True).path
        for place in places
    ]
    return all(path and git.world.in_scratch(path) for path in paths)


# The words with which each subcommand writes to another host. With none listed, it always does.
SENDING = {
    "send-email": (),
    "imap-send": (),
    "review": (),
    "subtree": ("push",),
    "lfs": ("push",),
    "svn": ("dcommit", "set-tree", "branch", "tag"),
    "p4": ("submit",),
    "flow": ("publish",),
    "annex": ("sync", "push", "move", "drop"),
}


def send(git: Command) -> Iterator[Effect]:
    parsed = git.parse("-P|--prefix= -n|--dry-run")
    words = SENDING[git.name]
    if git.name == "lfs" and parsed.operands[:2] in (("migrate", "import"), ("migrate", "export")):
        yield from refs.rewrite(git)
    elif not parsed.has("-n") and (not words or set(words).intersection(parsed.operands[:2])):
        forced = any(word.startswith("+") for word in parsed.operands)
        yield git.effect("git.push-force" if forced else "git.send", parsed.operands)
