"""Why bubblewrap cannot start on this machine, and what to type about it."""

import os
import shutil

from corral.base import locations
from corral.base.text import quote
from corral.sandbox.backends.landlock import in_container

APPARMOR_PROFILE = f"{locations.PACKAGE}/sandbox/corral-bwrap.apparmor"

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
        if shutil.which(program, path="/usr/bin:/bin:/usr/sbin:/sbin"):
            return f"Install it: {_sudo()}{command} {package}"
    return f"Install your system's {package} package."


def for_bubblewrap(settings: str = "/proc/sys") -> str:
    if not shutil.which("bwrap") and not os.path.exists("/usr/bin/bwrap"):
        return install("bubblewrap")
    if in_container():
        return "This container forbids user namespaces. Allow them in its seccomp profile to use bubblewrap."
    if _setting("kernel.apparmor_restrict_unprivileged_userns", settings) == "1":
        target = "/etc/apparmor.d/corral-bwrap"
        return (
            "AppArmor forbids user namespaces. Allow them to bubblewrap: "
            f"{_sudo()}install -m 644 {quote(APPARMOR_PROFILE)} {target}"
            f" && {_sudo()}apparmor_parser -r {target}"
        )
    for name, value in _SWITCHES.items():
        if _setting(name, settings) == "0":
            return f"User namespaces are switched off. Switch them on: {_sudo()}sysctl -w {name}={value}"
    return "Something forbids user namespaces here: a seccomp filter, a security module or a chroot."
