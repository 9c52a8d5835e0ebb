"""The variables and certificates that a command needs for the relay. Most need one variable and no more."""

import os

from corral.base import locations
from corral.base.text import say
from corral.evidence import dotenv
from corral.sandbox.job import ExtraAccess, Job

_SCHEMES = ("postgres", "mysql", "mariadb", "redis", "valkey")


def added_to(extra: ExtraAccess, job: Job, *, guarded: bool) -> ExtraAccess:
    policy, mounts, env = job.policy, extra.mounts, dict(extra.env)
    has_relay = guarded and not job.overlay
    # libpq would tie the password to the relay's certificate, and the server would refuse it.
    if has_relay and job.env.get("PGCHANNELBINDING") != "require":
        env["PGCHANNELBINDING"] = "disable"
    roots = job.env.get("PGSSLROOTCERT") or f"{locations.home()}/.postgresql/root.crt"
    pinned = roots if os.path.isfile(roots) else ""
    general = bool(policy.services) or roots == "system" or _may_verify_database(job)
    if pinned or general:
        from corral.sandbox.network import services, trust

        env |= services.environment(policy, job.env, env)
        if has_relay:
            certificates = trust.granted(job.env, pinned, general=general)
            mounts, env = mounts + certificates.mounts, env | dict(certificates.env)
        elif policy.services and not job.overlay:
            say("services need the guard: without it, no request is judged and none gets its secret")
    return ExtraAccess(mounts, env)


def _may_verify_database(job: Job) -> bool:
    """Whether some URL names a database on another host, or with TLS. Every run asks, so it is rough."""
    lines = (line for text in dotenv.texts(job.policy.workspace) for line in text.splitlines())
    for text in (*job.env.values(), *job.policy.databases.servers, *lines):
        scheme, is_url, rest = text.partition("://")
        if is_url and any(word in scheme[-30:] for word in _SCHEMES) and not scheme.startswith("#"):
            has_tls = scheme.endswith("rediss") or "ssl" in rest.replace("sslmode=disable", "")
            if has_tls or not (rest.startswith("/") or "localhost" in rest or "127.0.0.1" in rest):
                return True
    return False
