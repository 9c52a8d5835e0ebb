"""One line for a socket or a device that the host has, and that the sandbox keeps from commands."""

import os
import stat

from corral.base.text import quote
from corral.model.scope import PathRule, Scope

# Programs try these in passing and do without them, or `credentials` explains them.
_OPTIONAL_SOCKETS = (
    *("/nscd/", "/sss/", "/systemd/", "/avahi-daemon/", "/dev/log", "/bus", "/system_bus_socket"),
    *("/docker.sock", "/ssh-", "/gnupg/"),
)
_X11 = "/tmp/.X11-unix/"
_SANDBOXS_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "console", "shm")
_GPU = ("/dev/nvidia", "/dev/dri/", "/dev/kfd", "/dev/dxg")


def about(path: str, scope: Scope) -> str | None:
    path = os.path.realpath(path) if not path.startswith(("/dev/std", "/dev/fd/", "/proc/")) else ""
    try:
        mode = os.stat(path).st_mode
    except OSError:
        return None
    if scope.writable_root(path) or scope.hiding(path):
        return None
    if stat.S_ISSOCK(mode):
        return _about_socket(path)
    is_device = (
        stat.S_ISCHR(mode) and path.startswith("/dev/") and path.split("/")[2] not in _SANDBOXS_DEVICES
    )
    if is_device and path.startswith(_GPU):
        return about_gpu(scope)
    return (
        f"the device {path} is not in the sandbox; a person can add --allow {quote(path)}"
        if is_device
        else None
    )


def _about_socket(path: str) -> str | None:
    if any(part in path for part in _OPTIONAL_SOCKETS):
        return None
    if path.startswith(_X11):
        return (
            "the X11 display is closed in the sandbox, since it would let a command type into any window;"
            f" run the program headless or under xvfb-run, or a person can add --allow {quote(path)}"
        )
    by_tcp = "connect over TCP (-h localhost), or " if "/.s.PGSQL." in path or "mysql" in path else ""
    return (
        f"the host's socket {path} is closed in the sandbox; {by_tcp}a person can add --allow {quote(path)}"
    )


def about_gpu(scope: Scope) -> str | None:
    """None if the machine has no GPU, or the policy allows it."""
    found = (path for glob in _GPU for path in PathRule(f"{glob}*", "", base="/dev").existing())
    missing = [
        path
        for path in found
        if not os.path.islink(path) and not os.path.isdir(path) and not scope.writable_root(path)
    ]
    if not missing:
        return None
    return f"the GPU is not in the sandbox; a person can add {', '.join(missing)} to scope.allowed_paths"
