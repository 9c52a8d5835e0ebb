"""One run: judge it, pass the gate, then start the sandbox with its guard."""

import os
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple, NoReturn

from corral import gate, guard, judge, sandbox
from corral.approval import HowToAsk
from corral.base.confinement import confinement
from corral.base.diagnostics import note
from corral.base.errors import REFUSED, CorralError, Refused
from corral.base.text import command_line, say
from corral.model.effects import Effect, Target, Verdict
from corral.model.policy import Policy
from corral.policy import gitmode
from corral.sandbox import credentials, execute, launch
from corral.sandbox.backends.base import Sandbox
from corral.sandbox.job import BorrowTerminal


class Request(NamedTuple):
    argv: tuple[str, ...]
    cwd: str
    env: Mapping[str, str]
    # The text that is judged, shown and logged. None: `argv` itself.
    script: str | None = None
    # Its deadline is for the question before the start. Those of the guard get the policy's timeout.
    how_to_ask: HowToAsk = HowToAsk(terminal=True)
    reason: str = ""
    conversation: str = ""
    timeout: float | None = None
    dry_run: bool = False
    # A long-lived shell or agent, each of whose commands the guard treats by itself.
    wrapped: bool = False

    @property
    def text(self) -> str:
        return command_line(self.argv) if self.script is None else self.script


def original_environment() -> dict[str, str]:
    """The environment that corral was started with, before Python added a locale to it."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = os.fsdecode(file.read()).split("\0")
    except OSError:
        return dict(os.environ)
    return dict(entry.split("=", 1) for entry in entries if "=" in entry)


def run(request: Request, policy: Policy) -> int:
    """Run a command and return its exit code. Raises Refused, or CorralError if nothing could run."""
    if confinement():
        _leave_to_outer_corral(request, policy)
    for warning in policy.warnings:
        say(warning)
    note("policy", workspace=policy.workspace, layers=policy.sources)
    verdict = _judge(request, policy)
    note("verdict", decision=verdict.decision, rules=[finding.rule for finding in verdict.findings])
    job = _job(request, policy, verdict)
    if request.dry_run:
        return _dry_run(_act(request), job, verdict)

    # With nothing to ask or count, the empty sandbox is built while the gate signs its record.
    is_plain = verdict.decision == "allow" and not verdict.findings and not verdict.tallies
    begun = launch.begin(job, guarded=_is_guarded(policy)) if is_plain else None
    try:
        return _admit_and_run(request, job, verdict, begun)
    finally:
        if begun:
            begun.close()


def _admit_and_run(request: Request, job: sandbox.Job, verdict: Verdict, begun: Sandbox | None) -> int:
    act, policy = _act(request), job.policy
    how = request.how_to_ask._replace(preview=partial(_preview, job, verdict))
    admission = gate.admit(act, verdict, policy, how, judge_again=partial(_judge, request, policy))
    note("admitted", id=admission.id, git_writable=job.git_writable)
    job = job._replace(run_id=admission.id)
    if advice := sandbox.advice(job, guarded=_is_guarded(policy)):
        say(advice)
    try:
        watcher = guard.create(
            guard.Run(job, act, verdict, admission, how._replace(deadline=None), _preview, request.wrapped)
        )
        outcome = launch.run(job, watcher, partial(_admit_host, request, job), begun)
    except CorralError as error:
        gate.finish(admission, policy, error.exit_code, error=error.message)
        raise

    exit_code = REFUSED if outcome.refusal else outcome.exit_code
    note("ended", exit_code=exit_code, background=outcome.background)
    gate.finish(admission, policy, exit_code)
    if outcome.refusal:
        raise Refused(outcome.refusal)
    if outcome.timed_out:
        say(f"timed out after {request.timeout:g} s; the command and all that it started were ended")
    elif exit_code and (explanation := sandbox.explain_failure(job, verdict.effects, outcome)):
        say(explanation)
    return exit_code


def rehearse(request: Request, policy: Policy) -> None:
    """Ask and refuse as `run` would, but run nothing: the approval is kept for the run that follows."""
    verdict = _judge(request, policy)
    how = request.how_to_ask._replace(preview=lambda: _preview(_job(request, policy, verdict), verdict))
    gate.rehearse(_act(request)._replace(kind="hook"), verdict, policy, how)


def _judge(request: Request, policy: Policy) -> Verdict:
    guarded = _is_guarded(policy)
    if request.script is None:
        return judge.program(request.argv, policy, request.cwd, env=request.env, guarded=guarded)
    return judge.script(request.script, policy, request.cwd, env=request.env, guarded=guarded)


def _act(request: Request) -> gate.Act:
    return gate.Act(request.text, request.cwd, reason=request.reason, conversation=request.conversation)


def _is_guarded(policy: Policy) -> bool:
    return policy.guard != "off" and not guard.obstacle()


def _job(request: Request, policy: Policy, verdict: Verdict) -> sandbox.Job:
    starts = [effect.argv for effect in verdict.effects if effect.rule == "run" and effect.argv]
    return sandbox.Job(
        run_id="",
        argv=request.argv,
        cwd=request.cwd,
        env=request.env,
        policy=policy,
        programs=credentials.calls(starts),
        git_writable=gitmode.is_writable(policy.scope.git, starts, guarded=_is_guarded(policy)),
        timeout=request.timeout,
    )


def _admit_host(
    request: Request,
    job: sandbox.Job,
    host: str,
    port: int,
    screen: BorrowTerminal,
    leads_to: str = "",
) -> bool:
    """Whether the command may reach a host that the allowlist lacks, or that `leads_to` such an address."""
    address = f"{host}:{port}"
    effect = Effect(
        "network.unlisted",
        "connect",
        "outward",
        ("connect", address),
        f"connects to {address}, which the policy does not list",
        f"A person can add {host} to network.allow.",
        (Target(address),),
        job.policy.network.unlisted,
    )
    if leads_to:
        effect = effect._replace(
            rule="network.inward",
            reason=f"connects to {address}, which leads to {leads_to}, an address that is not listed",
            hint=f"A person can add {leads_to} to network.allow.",
            decision="deny",
        )
    verdict = judge.effects([effect], request.text, job.policy, live=True)
    act = _act(request)._replace(kind="guard", run_id=job.run_id)
    try:
        gate.admit(act, verdict, job.policy, request.how_to_ask._replace(screen=screen, deadline=None))
    except CorralError as error:
        say(str(error))
        return False
    return True


def _preview(job: sandbox.Job, verdict: Verdict) -> str:
    from corral.timeline.dry_run import preview

    return preview.for_question(job, verdict, guard.for_dry_run(job))


def _dry_run(act: gate.Act, job: sandbox.Job, verdict: Verdict) -> int:
    """Nothing can be lost, so nobody is asked. What the policy denies stays denied."""
    from corral.timeline.dry_run import preview

    denied = tuple(finding for finding in verdict.findings if finding.decision == "deny")
    harmless = Verdict("deny" if denied else "allow", verdict.sha256, denied)
    admission = gate.admit(act._replace(kind="dry-run"), harmless, job.policy)
    try:
        result = preview.run(job, verdict, guard.for_dry_run(job))
    except CorralError as error:
        gate.finish(admission, job.policy, error.exit_code, error=error.message)
        raise CorralError(preview.without_overlay(error, verdict)) from None
    gate.finish(admission, job.policy, result.exit_code)
    say(result.text)
    return result.exit_code


def _leave_to_outer_corral(request: Request, policy: Policy) -> NoReturn:
    """There is a sandbox already, so the command takes this process's place."""
    if request.dry_run or request.timeout:
        raise CorralError(
            "--dry-run and --timeout do not work inside corral's sandbox", "Give them to the outer corral."
        )
    # A guard takes each program to the outer gate by itself.
    if confinement() == "unguarded":
        gate.admit(_act(request), _judge(request, policy), policy)
    execute.become(request.argv, request.cwd, request.env)
