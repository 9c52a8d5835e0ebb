"""The host's unix sockets. A read-only mount does not keep a command from connecting to one."""

import os
import stat

from corral.linux import proc
from corral.store import runs

# They turn user ids and host names into names and addresses, and do nothing else.
_NAME_SERVICES = ("/run/nscd/socket", "/var/lib/sss/pipes/nss")


def name_services() -> tuple[str, ...]:
    return tuple(filter(os.path.exists, _NAME_SERVICES))


def listening() -> dict[str, str]:
    """The path of each socket that is bound in this network namespace, with its inode."""
    found = {}
    for line in proc.read("net/unix").split(b"\n"):
        if b" /" in line and len(fields := line.split(None, 7)) == 8 and fields[7].startswith(b"/"):
            accepted_connection = fields[4] != b"0002" and fields[5] == b"03"
            if not accepted_connection:
                found[os.fsdecode(fields[7])] = fields[6].decode()
    return found


def exists(path: str) -> bool:
    try:
        return stat.S_ISSOCK(os.stat(path).st_mode)
    except OSError:
        return False


def of_earlier_commands(workspace: str) -> set[str]:
    """The inodes of the sockets that the workspace's background processes hold."""
    return {inode for process in runs.processes(workspace) for inode in proc.sockets(process.host_pid)}
