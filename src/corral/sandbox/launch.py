"""Chooses a back end and runs a job in it."""

import os
from typing import TYPE_CHECKING

from corral.base import diagnostics
from corral.base.errors import CorralError
from corral.base.locations import inside
from corral.base.text import say
from corral.model.scope import Scope
from corral.sandbox.backends.base import Enclosure
from corral.sandbox.job import AskHost, Backend, Job, Opening, Outcome, Watcher
from corral.sandbox.process import descriptors, front
from corral.sandbox.process.ipc import Unavailable
from corral.sandbox.process.leader import Company
from corral.sandbox.terminal.lending import Screen

if TYPE_CHECKING:
    from corral.sandbox.network import Proxy


def begin(job: Job, *, guarded: bool) -> Enclosure | None:
    policy = job.policy
    # A credential and the proxy are opened only for a command that has passed the gate.
    if policy.sandbox == "landlock" or policy.credentials or policy.network.mode == "allowlist":
        return None
    try:
        return _enclose("bubblewrap", _settled(job), Opening(), guarded=guarded)
    except (CorralError, OSError):
        return None  # `run` meets the same trouble, and reports it.


def run(job: Job, watcher: Watcher | None, ask_host: AskHost | None, begun: Enclosure | None) -> Outcome:
    job = begun.job if begun else _settled(job)
    choice, company = job.policy.sandbox, _company(job, watcher, ask_host)
    try:
        return run_with("landlock" if choice == "landlock" else "bubblewrap", job, company, begun=begun)
    except Unavailable as error:
        if choice != "auto":
            raise _cannot_start(f"{error.message}, and the policy says `sandbox: {choice}`") from None
        first = error.message
    try:
        return run_with("landlock", job, company, notice=f"{first}; using Landlock, which is weaker")
    except Unavailable as error:
        raise _cannot_start(f"{first}, and {error.message}") from None


def _settled(job: Job) -> Job:
    descriptors.reserve_stdio()
    _make_allowed_scratch(job.policy.scope)
    return job._replace(cwd=os.path.realpath(job.cwd))


def _make_allowed_scratch(scope: Scope) -> None:
    """The host's /tmp is emptied at every boot, and an allowed folder there goes with it."""
    for path in scope.allowed:
        if inside(path, "/tmp") and not os.path.lexists(path):
            try:
                os.makedirs(path, 0o700)
            except OSError:
                pass


def _opening(backend: Backend, job: Job, proxy: "Proxy | None") -> Opening:
    opening = Opening(env=proxy.environment() if proxy else {})
    if not job.policy.credentials:
        return opening
    from corral.sandbox.credentials import secrets

    grant = secrets.granted(job.policy, job.programs, job.env, can_mount=backend == "bubblewrap")
    return Opening(grant.mounts, {**grant.env, **opening.env})


def _company(job: Job, watcher: Watcher | None, ask_host: AskHost | None) -> Company:
    screen = Screen()
    if job.policy.network.mode != "allowlist":
        return Company(watcher, None, screen)
    from corral.sandbox.network import Proxy

    def ask(host: str, port: int, leads_to: str = "") -> bool:
        return ask_host is not None and ask_host(host, port, screen, leads_to)

    return Company(watcher, Proxy(job.policy.network, ask, job.env), screen)


def run_with(
    backend: Backend, job: Job, company: Company, notice: str = "", begun: Enclosure | None = None
) -> Outcome:
    guarded = company.watcher is not None
    try:
        enclosure = begun or _enclose(backend, job, _opening(backend, job, company.proxy), guarded=guarded)
        try:
            enclosure.complete()
            if notice:
                say(f"{notice} (see `corral doctor`)")
            diagnostics.note("sandbox", backend=backend, own_pids=enclosure.own_pids)
            if job.policy.network.mode == "host":
                return front.run_in(enclosure, company)
            from corral.sandbox.diagnose.network_errors import Counters

            counters = Counters(enclosure)
            return front.run_in(enclosure, company)._replace(cut_off=counters.has_failed())
        finally:
            enclosure.close()
    except OSError as error:
        raise CorralError(f"the sandbox failed: {error}", "`corral doctor` checks this machine.") from None


def _enclose(backend: Backend, job: Job, opening: Opening, *, guarded: bool) -> Enclosure:
    if backend == "bubblewrap":
        from corral.sandbox.backends.bubblewrap.backend import Bubblewrap

        return Bubblewrap(job, opening, guarded=guarded)
    from corral.sandbox.backends.landlock import Landlock

    return Landlock(job, opening, guarded=guarded)


def _cannot_start(cause: str) -> CorralError:
    from corral.sandbox.diagnose import remedies

    return CorralError(f"no sandbox, so nothing ran: {cause}", remedies.for_bubblewrap())
