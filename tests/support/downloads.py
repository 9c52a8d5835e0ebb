"""Tools that are installed once and kept for later test runs."""

import fcntl
import hashlib
import os
from pathlib import Path


def installed_once(name, versions, install):
    """The folder that `install` has filled. Other `versions` get another folder."""
    digest = hashlib.sha256(versions.encode()).hexdigest()[:12]
    cache = Path(f"/var/tmp/corral-{name}-{os.getuid()}-{digest}")
    cache.mkdir(0o755, exist_ok=True)
    assert cache.lstat().st_uid == os.getuid(), f"{cache} is another user's"
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (cache / "ready").exists():
            install(cache)
            (cache / "ready").touch()
    return cache
