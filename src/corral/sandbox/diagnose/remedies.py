"""Why bubblewrap cannot start on this machine, and what to type about it."""

import os

from corral.base import locations
from corral.base.errors import CorralError
from corral.base.text import quote
from corral.model.scope import Scope
from corral.sandbox.backends.landlock import in_container

APPARMOR_PROFILE = f"{locations.PACKAGE}/sandbox/corral-bwrap.apparmor"
_PROFILES_PROGRAM = "/usr/bin/bwrap"
NEWER_BUBBLEWRAP = "conda-forge has a newer one. Put it first on your PATH, outside the workspace."
NO_PID_NAMESPACE = (
    "this container hides parts of /proc, so commands get no process namespace and see its other processes;"
    " to give them one, start it with --security-opt unmask=ALL (podman) or systempaths=unconfined (Docker)"
)

_INSTALLERS = {
    "apt-get": "apt-get install",
    "dnf": "dnf install",
    "pacman": "pacman -S",
    "zypper": "zypper install",
    "apk": "apk add",
}
_SWITCHES = {"kernel.unprivileged_userns_clone": 1, "user.max_user_namespaces": 15000}


def _sudo() -> str:
    return "sudo " if os.geteuid() else ""


def _setting(name: str, root: str) -> str:
    try:
        with open(f"{root}/{name.replace('.', '/')}") as file:
            return file.read().strip()
    except OSError:
        return ""


def install(package: str) -> str:
    for program, command in _INSTALLERS.items():
        if any(os.path.exists(f"{folder}/{program}") for folder in ("/usr/bin", "/sbin")):
            return f"Install it: {_sudo()}{command} {package}"
    return f"Install your system's {package} package."


def _load_profile(program: str) -> str:
    """A profile holds for one path, so another bubblewrap, such as conda-forge's, gets a copy of its own."""
    name = "corral-bwrap" if program == _PROFILES_PROGRAM else f"corral-bwrap-{locations.sha256(program)[:8]}"
    target = f"/etc/apparmor.d/{name}"
    edit = f's|corral-bwrap {_PROFILES_PROGRAM}|{name} "{program}"|'
    return (
        f"sed {quote(edit)} {quote(APPARMOR_PROFILE)} | {_sudo()}tee {target} >/dev/null"
        f" && {_sudo()}apparmor_parser -r {target}"
    )


def for_bubblewrap(scope: Scope, settings: str = "/proc/sys") -> str:
    try:
        program = os.path.realpath(scope.trusted_program("bwrap"))
    except CorralError:
        return install("bubblewrap")
    if in_container():
        return "This container forbids user namespaces. Allow them in its seccomp profile to use bubblewrap."
    if _setting("kernel.apparmor_restrict_unprivileged_userns", settings) == "1":
        return f"AppArmor forbids user namespaces. Allow them to bubblewrap: {_load_profile(program)}"
    for name, value in _SWITCHES.items():
        if _setting(name, settings) == "0":
            return f"User namespaces are switched off. Switch them on: {_sudo()}sysctl -w {name}={value}"
    return "Something forbids user namespaces here: a seccomp filter, a security module or a chroot."
