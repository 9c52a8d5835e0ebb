"""The narrowest lasting rule that would spare a question, and applying those that are stored.

A lasting rule is a rule's id and a subject. It covers a later question only if both are the same, so it
can never match more than the person was shown. Subjects are stored: respelling one makes corral ask again.
"""

import os
import re
from collections.abc import Sequence

from corral import evidence
from corral.base.errors import CorralError
from corral.base.text import command_line, short_path
from corral.evidence.git import NoEvidence, repository
from corral.git import commandline
from corral.model.effects import Effect, Finding, Needs, Verdict, known, strictest
from corral.model.policy import Policy
from corral.policy import defaults, lasting
from corral.rules import options, registry
from corral.store.audit.mask import mask

# These rules report text that could not be read, so allowing one would allow any command.
_UNREADABLE = ("shell.",)
_LONGEST = 400
_HARMLESS_PUSH_FLAGS = (
    "-u|--set-upstream -q|--quiet -v|--verbose --porcelain --progress -f|--force --force-with-lease=?"
)
# After these, a push in the same command line may go elsewhere than git says now.
_REDIRECTING = ("config", "remote")
_SWITCHING = ("switch", "checkout", "branch", "symbolic-ref", "rebase")


def may_be_granted(finding: Finding, policy: Policy) -> bool:
    """Whether a person may allow this in advance, for an hour or for good."""
    plain = finding.needs._replace(reason=False) == Needs()
    return policy.approval.grants and plain and not finding.rule.startswith(_UNREADABLE)


def apply(verdict: Verdict, policy: Policy, world: evidence.World) -> Verdict:
    """Give each question its subject, and drop those that a lasting rule answers."""
    if verdict.decision != "ask":
        return verdict
    # Read at each question, so that a new rule also reaches an agent that is already running.
    stored = {(rule.rule, rule.subject): rule for rule in lasting.of(policy.workspace)}
    findings = []
    for finding in verdict.findings:
        if finding.decision == "ask" and not finding.fixed and may_be_granted(finding, policy):
            finding = finding._replace(always=_subject(finding.effect, verdict.effects, world))
            if finding.always and (rule := stored.get((finding.rule, finding.always))):
                finding = finding._replace(decision="allow", reason=f"lasting rule {rule.id} allows it")
        findings.append(finding)
    return verdict._replace(decision=strictest(*(f.decision for f in findings)), findings=tuple(findings))


def described(rule_id: str) -> str:
    """What the catalogue says of a rule's commands. Empty for a rule of the policy's own."""
    try:
        return registry.rule(rule_id).reason
    except CorralError:
        return ""


def words(subject: str, does: str) -> str:
    """A lasting rule as a person reads it."""
    return f"{subject} ({does})" if does else subject


def _subject(effect: Effect, all_effects: Sequence[Effect], world: evidence.World) -> str:
    names = [target.text for target in effect.targets]
    if effect.subject:
        subject = effect.subject
    elif not effect.definite:
        subject = ""
    elif effect.rule == "network.unlisted" or effect.rule.startswith("http."):
        subject = ", ".join(names)
    elif effect.rule in defaults.REDIRECTION_RULES:
        paths = [short_path(target.path, world.scope.workspace) for target in effect.targets if target.path]
        subject = "> " + ", ".join(paths) if len(paths) == len(names) else ""
    elif not effect.place:
        subject = ""
    elif effect.rule in ("git.push", "git.push-force"):
        subject = _push(effect, all_effects, world)
    else:
        command = _discussion(effect) or _database(effect) or _exact(effect)
        place = short_path(effect.place, world.scope.workspace)
        subject = command and command + ("" if place == "." else f" in {place}")
    return mask(subject) if known(subject) and len(subject) <= _LONGEST and "\n" not in subject else ""


def _exact(effect: Effect) -> str:
    """The command itself, with what it was told on stdin. A bare program would be all that it can do."""
    line = command_line([os.path.basename(effect.argv[0]), *effect.argv[1:]]) if effect.argv[1:] else ""
    unnamed = [
        t.text for t in effect.targets if not t.path and not any(t.text in word for word in effect.argv)
    ]
    return f"{line} ({', '.join(unnamed)})" if line and unnamed and effect.verb == "drop" else line


def _discussion(effect: Effect) -> str:
    """One kind of contribution, such as comments, to any request or issue of one repository."""
    if effect.rule != "forge.discuss":
        return ""
    program, parsed = (
        os.path.basename(effect.argv[0]),
        options.parse(effect.argv[1:], "-R|--repo= --hostname="),
    )
    if parsed.has("--hostname"):
        return ""
    if parsed.operands[:1] == ("api",):
        return f"{program} api " + ", ".join(re.sub(r"/\d+(?=/|$)", "/*", t.text) for t in effect.targets)
    urls = [found[1] for word in effect.argv if (found := re.match(r"https?://(.+?)/(-|pull|issues)/", word))]
    where = ", ".join([*parsed.values("-R"), *urls]) or "this repository"
    return f"{program} {' '.join(parsed.operands[:2])} on {where}"


def _database(effect: Effect) -> str:
    """A client's command line without its statements, if what is left names a database."""
    if not effect.rule.startswith("sql.") or not effect.argv:
        return ""
    statements = [
        word for word in effect.argv[1:] if any(t.text in " ".join(word.split()) for t in effect.targets)
    ]
    rest = [word for word in effect.argv[1:] if word not in statements]
    if all(word.startswith("-") for word in rest):
        return ""
    return command_line([os.path.basename(effect.argv[0]), *rest]) + " ..."


def _push(effect: Effect, all_effects: Sequence[Effect], world: evidence.World) -> str:
    """One remote, by its URL, and the branches that share a folder such as feature/."""
    line = commandline.parse(effect.argv)
    parsed = options.parse(line.args, _HARMLESS_PUSH_FLAGS)
    others = {
        commandline.parse(each.argv).subcommand
        for each in all_effects
        if each.argv and os.path.basename(each.argv[0]) == "git"
    }
    repo = repository(effect.place, world) if effect.place.startswith("/") else None
    unusual = any(name != "-C" for name, _ in line.options) or not all(flag.listed for flag in parsed.flags)
    if repo is None or line.subcommand != "push" or unusual or others.intersection(_REDIRECTING):
        return ""
    try:
        settings, head = dict(repo.config()), repo.branch() or ""
        if any(key.startswith("remote.") and key.endswith((".push", ".mirror")) for key in settings):
            return ""
        if others.intersection(_SWITCHING):
            head = ""
        remote, *refspecs = parsed.operands or [_push_remote(head, settings)]
        if not refspecs and settings.get("push.default", "simple") not in ("simple", "current"):
            return ""
        urls = repo.ask("remote", "get-url", "--push", "--all", "--", remote, ok=(0, 2)).split() or [remote]
    except NoEvidence:
        return ""
    branches = [_destination(refspec, head) for refspec in refspecs or ["HEAD"]]
    if not all(branches):
        return ""
    # A forced push gets no pattern: it can destroy other people's branches.
    if effect.rule == "git.push":
        branches = [name if name.startswith("refs/") else re.sub(r"/[^/]+$", "/*", name) for name in branches]
    return f"git push of {', '.join(sorted(set(branches)))} to {', '.join(urls)}"


def _push_remote(head: str, settings: dict[str, str]) -> str:
    branch = "branch." + head.removeprefix("refs/heads/")
    keys = (f"{branch}.pushremote", "remote.pushdefault", f"{branch}.remote")
    return next((settings[key] for key in keys if key in settings), "origin")


def _destination(refspec: str, head: str) -> str:
    name = refspec.removeprefix("+").rpartition(":")[2]
    return "" if "*" in name else (head if name in ("HEAD", "@") else name).removeprefix("refs/heads/")
