"""The names of the files in an archive."""

import tarfile
import zipfile
from contextlib import suppress

# Listing a tar file means reading it. Members past these limits are left to the guard.
_MAX_MEMBERS = 1000
_MAX_BYTES = 20_000_000


def tar_names(path: str) -> list[str]:
    names = []
    # Each decompressor has errors of its own, and tar may still make sense of the file.
    with suppress(Exception), tarfile.open(path) as archive:
        for number, member in enumerate(archive):
            names += [] if member.isdir() else [member.name]
            if number >= _MAX_MEMBERS or member.offset_data + member.size > _MAX_BYTES:
                break
    return names


def zip_names(path: str) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [name for name in archive.namelist() if not name.endswith("/")][: 10 * _MAX_MEMBERS]
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return []
