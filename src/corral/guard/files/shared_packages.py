"""pnpm and uv install packages as hard links into the person's cache, which other projects share."""

import os
import stat

from corral.guard.intercept.paths import Found, beside

_INSTALLED = ("/node_modules/", "/site-packages/")


def detach(found: Found) -> None:
    """Before a write to such a file, put a copy in its place, so that the write stays in this project."""
    path, status, by_descriptor = found
    if status is None or status.st_nlink < 2 or not stat.S_ISREG(status.st_mode) or by_descriptor:
        return
    if status.st_uid != os.geteuid() or not any(folder in path for folder in _INSTALLED):
        return
    with beside(path) as (folder, name):
        temporary = f".corral-{os.urandom(6).hex()}"
        with (
            open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as shared,
            open(
                os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb"
            ) as copy,
        ):
            try:
                while os.sendfile(copy.fileno(), shared.fileno(), None, 1 << 30):
                    pass
                os.fchmod(copy.fileno(), status.st_mode & 0o777)
                os.rename(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
            except OSError:
                os.unlink(temporary, dir_fd=folder)
                raise
