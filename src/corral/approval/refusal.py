"""What a refused agent reads: what was stopped, why, the safer way, and not to work around it."""

import os
from collections.abc import Sequence

from corral.approval import wording
from corral.approval.question import Answer, Question, unlisted
from corral.approval.wording import clipped
from corral.base.errors import Refused
from corral.base.locations import home, inside
from corral.base.text import quote, short_path
from corral.model.effects import Finding, Tally, Target, Verdict

CHANGED = "its targets or its policy changed after the question, so the approval did not count"
_LISTED = 5
_NO_DETOUR = (
    "Do not work around this with another command, a script or a tool."
    " If it is needed, tell the user what you want to do and why."
)


def denied(command: str, findings: Sequence[Finding]) -> Refused:
    return _refused(command, "the policy forbids it", [f for f in findings if f.decision == "deny"])


def unapproved(question: Question, findings: Sequence[Finding], answer: Answer) -> Refused:
    asking = [finding for finding in findings if finding.decision == "ask"]
    if answer.by or not answer.reason:
        said = f"{answer.by or 'the user'} said no" + (f': "{answer.reason}"' if answer.reason else "")
        return _refused(question.command, said, asking)
    why = f"it needs {wording.signatures(question.needs) if question.needs.signatures else 'approval'}"
    steps = []
    if answer.channel == "deferred":
        why = f"{why}, which this client can ask for only before a command starts"
        retry = "Run exactly the same command again, and the user will be asked."
        return _refused(question.command, why, asking, f"This is request {answer.request}. {retry}")
    if answer.request:
        approve = f"corral approve {answer.request}" + " --key KEY" * bool(question.needs.signatures)
        steps.append(
            f"This is request {answer.request}. Ask the user to run `{approve}` in their own terminal;"
            " then run exactly the same command again."
        )
        if question.lasting_rules:
            steps.append(f"To allow it for good, they can run `corral policy allow {answer.request}`.")
    return _refused(question.command, f"{why}, and {answer.reason}", asking, *steps)


def without_reason(command: str, findings: Sequence[Finding]) -> Refused:
    return _refused(
        command,
        "the policy requires a reason, and none was given",
        [finding for finding in findings if finding.needs.reason],
        "Give one with `corral --reason TEXT`, or end the command with a comment: `# reason: TEXT`.",
    )


def over_limit(command: str, findings: Sequence[Finding], tally: Tally) -> Refused:
    window = (
        "an hour (max_per_hour)" if tally.window_seconds == 3600 else wording.duration(tally.window_seconds)
    )
    why = f"the policy allows {tally.limit} of these in {window}, and this would be more"
    return _refused(command, why, findings, "It can run again once earlier ones have aged out.")


def unsettled(command: str, findings: Sequence[Finding]) -> Refused:
    why = "its targets changed again each time it was approved"
    return _refused(command, why, findings, "Stop whatever is changing them, then try again.")


def inside_sandbox(command: str, verdict: Verdict) -> Refused:
    cannot = "ask for its approval" if verdict.decision == "ask" else "count it toward the policy's limit"
    why = f"corral cannot {cannot} from inside a sandbox that has no guard"
    return _refused(command, why, verdict.findings, "A person can run it with the outer corral.")


def stopped(command: str, workspace: str, why: str) -> Refused:
    return _refused(
        command,
        f"the workspace {short_path(workspace)} is stopped" + (f" ({why})" if why else ""),
        (),
        f"Nothing runs here until a person runs `corral resume --workspace {quote(workspace)}`.",
    )


def last_straw(refusal: Refused, why: str) -> Refused:
    return Refused(
        f"{refusal.message}\n  After {why} this workspace is now stopped,"
        " until a person runs `corral resume`."
    )


def _way_to_allow(finding: Finding) -> str:
    target = finding.effect.targets[0] if finding.effect.targets else Target("")
    if finding.rule == "path.outside" and target.path:
        path = _folder_for(target.path)
        # Never propose the home folder, one around it, or one such as /etc.
        if not inside(home(), path) and path.count("/") > 1:
            return f"To allow it, the user can run `corral policy allow --path {quote(path)}`."
    if finding.rule == "network.unlisted":
        return f"To list the host, the user can run `corral policy allow --host {quote(target.text)}`."
    return ""


def _folder_for(path: str) -> str:
    """For a new file, its folder: `corral policy allow` would make a missing path a folder."""
    is_new_file = not os.path.lexists(path) and os.path.splitext(path)[1]
    return os.path.dirname(path) if is_new_file else path


def _refused(command: str, why: str, findings: Sequence[Finding], *steps: str) -> Refused:
    lines = [f"refused: {clipped(why, 2000)}", f"  not run: {clipped(command)}"]
    for finding in findings[:_LISTED]:
        part = (
            "" if finding.command.strip() in ("", command.strip()) else f"{clipped(finding.command, 200)}: "
        )
        lines.append(f"  why: {part}{clipped(finding.reason)} [{clipped(finding.rule)}]")
        lines += [
            f"    {clipped(wording.name_of(name))}: {clipped(how)}" for name, how in finding.losses[:_LISTED]
        ]
        if more := len(finding.losses[_LISTED:]) + unlisted(finding):
            lines.append(f"    and {more:,} more")
    if len(findings) > _LISTED:
        lines.append(f"  and {len(findings) - _LISTED} more; `corral check` lists them")
    lines += [
        f"  safer: {clipped(hint)}" for hint in dict.fromkeys(f.hint for f in findings[:_LISTED]) if hint
    ]
    steps += tuple(dict.fromkeys(filter(None, map(_way_to_allow, findings[:_LISTED]))))
    refusal = Refused("\n".join([*lines, *(f"  {clipped(step)}" for step in steps), f"  {_NO_DETOUR}"]))
    refusal.why = clipped(why, 2000)
    return refusal
