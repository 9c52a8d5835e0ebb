"""Chooses a back end and runs a job in it."""

import os
from contextlib import closing, suppress

from corral.base import diagnostics
from corral.base.errors import CorralError
from corral.base.locations import inside, workspace_key
from corral.base.text import say
from corral.model.policy import Policy
from corral.sandbox import require_linux
from corral.sandbox.backends.base import Sandbox
from corral.sandbox.backends.bubblewrap import spawn
from corral.sandbox.backends.bubblewrap.backend import Bubblewrap, require_namespaces
from corral.sandbox.backends.landlock import Landlock
from corral.sandbox.diagnose import remedies
from corral.sandbox.diagnose.network_errors import Counters
from corral.sandbox.job import AskHost, Backend, ExtraAccess, Job, Outcome, Unavailable, Watcher
from corral.sandbox.network import access
from corral.sandbox.process import descriptors, front
from corral.sandbox.process.ipc import sandbox_failure
from corral.sandbox.process.leader import Services
from corral.sandbox.terminal.lender import TerminalLender
from corral.store import runs


def chosen_backend(policy: Policy) -> Backend:
    """The back end that commands under this policy get. For `auto`, it tries bubblewrap."""
    if policy.sandbox != "auto":
        return policy.sandbox
    try:
        require_namespaces(spawn.Program(policy.scope), own_network=policy.network.mode != "host")
    except Unavailable:
        return "landlock"
    return "bubblewrap"


def begin(job: Job, *, guarded: bool) -> Sandbox | None:
    """Have an empty sandbox built in the background, where that can be done. Nothing of the job runs.

    The caller passes it to `run` at once, or closes it: other runs in the workspace may be waiting.
    """
    require_linux()
    policy = job.policy
    # A credential and the proxy are opened only for a command that has passed the gate.
    if policy.sandbox == "landlock" or policy.credentials or policy.network.mode == "allowlist":
        return None
    try:
        extra = access.added_to(ExtraAccess(), job, guarded=guarded)
        return Bubblewrap(_prepared(job), extra, guarded=guarded)
    except (CorralError, OSError):
        return None  # `run` meets the same error, and reports it.


def run(
    job: Job, watcher: Watcher | None = None, ask_host: AskHost | None = None, begun: Sandbox | None = None
) -> Outcome:
    """Run a command until its first process exits. Raises CorralError if the sandbox cannot start."""
    require_linux()
    job, choice = begun.job if begun else _prepared(job), job.policy.sandbox
    try:
        return run_with("landlock" if choice == "landlock" else "bubblewrap", job, watcher, ask_host, begun)
    except Unavailable as error:
        if choice != "auto":
            raise _cannot_start(
                f"{error.message}, and the policy says `sandbox: {choice}`", job, error
            ) from None
        first = error.message
    try:
        return run_with(
            "landlock", job, watcher, ask_host, notice=f"{first}; using Landlock, which is weaker"
        )
    except Unavailable as error:
        raise _cannot_start(f"{first}, and {error.message}", job, error) from None


def run_with(
    backend: Backend,
    job: Job,
    watcher: Watcher | None = None,
    ask_host: AskHost | None = None,
    begun: Sandbox | None = None,
    *,
    notice: str = "",
    quiet: bool = False,
) -> Outcome:
    services, extra = Services(watcher, None, TerminalLender()), ExtraAccess()
    try:
        if job.policy.credentials:
            from corral.sandbox.credentials import secrets

            extra = secrets.granted(job.policy, job.programs, job.env, can_mount=backend == "bubblewrap")
        if job.policy.network.mode == "allowlist":
            from corral.sandbox.network.proxy import Proxy

            def ask(host: str, port: int, leads_to: str = "") -> bool:
                return ask_host is not None and ask_host(host, port, services.lender.borrow, leads_to)

            proxy = Proxy(job.policy.network, ask, job.env)
            services = services._replace(proxy=proxy)
            extra = extra._replace(env={**extra.env, **proxy.environment()})
        if not begun:
            extra = access.added_to(extra, job, guarded=watcher is not None)
        create = Bubblewrap if backend == "bubblewrap" else Landlock
        with closing(begun or create(job, extra, guarded=watcher is not None)) as sandbox:
            sandbox.complete()
            if notice:
                say(f"{notice} (see `corral doctor`)")
            lacks_pids = backend == "bubblewrap" and not sandbox.own_pids
            if lacks_pids and not quiet and _is_first_time("pids", job.policy.workspace):
                say(remedies.NO_PID_NAMESPACE)
            diagnostics.note("sandbox", backend=backend, own_pids=sandbox.own_pids)
            counters = Counters(sandbox)
            return front.run_in(sandbox, services)._replace(cut_off=counters.has_failed())
    except OSError as error:
        raise sandbox_failure(error) from None


def _prepared(job: Job) -> Job:
    descriptors.reserve_stdio()
    # The host's /tmp is emptied at every boot, and an allowed folder there goes with it.
    for path in job.policy.scope.allowed:
        if inside(path, "/tmp"):
            with suppress(OSError):
                os.makedirs(path, 0o700)
    return job._replace(cwd=os.path.realpath(job.cwd))


def _cannot_start(cause: str, job: Job, error: Unavailable) -> CorralError:
    for_bubblewrap = "" if job.policy.sandbox == "landlock" else remedies.for_bubblewrap(job.policy.scope)
    hints = (for_bubblewrap, "" if job.policy.sandbox == "bubblewrap" else error.hint)
    return CorralError(f"no sandbox, so nothing ran: {cause}", "\n  ".join(filter(None, hints)))


def _is_first_time(topic: str, workspace: str) -> bool:
    """For a line that would otherwise come with every command in a container."""
    try:
        os.mknod(f"{runs.folder()}/{workspace_key(workspace)}-{topic}.said")
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True
