"""The packages that the projects install. A client has no network, so they are served on its loopback."""

import base64
import hashlib
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

PORT = 4873
URL = f"http://127.0.0.1:{PORT}"

_NPM = ("husky@9.1.7", "ms@2.1.3", "picocolors@1.1.1", "prettier@3.6.2", "typescript@5.9.3")
_PYPI = """psycopg[binary]==3.2.10 pytest==8.4.2 ruff==0.14.0 humanize==4.13.0 hatchling==1.27.0
    editables==0.5 tzdata colorama""".split()  # uv's lock file also covers Windows, which needs the last two
_PNPM, _UV = "pnpm@10.34.10", "uv==0.13.15"
PYTHON = "/usr/bin/python3"


def fetch():
    """A folder with `bin` and `served`. It is filled once for each list of versions."""
    key = hashlib.sha256(repr((_NPM, _PYPI, _PNPM, _UV)).encode()).hexdigest()[:12]
    folder = Path(f"/var/tmp/corral-mirror-{os.getuid()}-{key}")
    folder.mkdir(exist_ok=True)
    assert folder.lstat().st_uid == os.getuid(), f"{folder} is another user's"
    if not (folder / "ready").exists():
        _call("npm", "install", "--silent", "--global", "--prefix", folder, _PNPM)
        _call(
            Path(sys.executable).with_name("uv"),
            "pip",
            "install",
            "-q",
            "--link-mode=copy",
            "--target",
            folder,
            _UV,
        )
        _fetch_npm(folder / "served/npm")
        _fetch_pypi(folder / "served/simple")
        (folder / "ready").touch()
    return folder


def _fetch_npm(folder):
    tarballs = folder / "-"
    tarballs.mkdir(parents=True, exist_ok=True)
    _call("npm", "pack", "--silent", "--pack-destination", tarballs, *_NPM)
    for path in tarballs.iterdir():
        with tarfile.open(path) as archive:
            package = json.load(archive.extractfile("package/package.json"))
        digest = base64.b64encode(hashlib.sha512(path.read_bytes()).digest()).decode()
        package["dist"] = {"tarball": f"{URL}/npm/-/{path.name}", "integrity": f"sha512-{digest}"}
        name, version = package["name"], package["version"]
        index = {"name": name, "dist-tags": {"latest": version}, "versions": {version: package}}
        (folder / name).write_text(json.dumps(index))


def _fetch_pypi(folder):
    _call(PYTHON, "-m", "pip", "download", "-qq", "--only-binary=:all:", "-d", folder, *_PYPI)
    for wheel in list(folder.glob("*.whl")):
        project = folder / wheel.name.partition("-")[0].lower().replace("_", "-")
        project.mkdir(exist_ok=True)
        wheel.rename(project / wheel.name)


def _call(*argv):
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
