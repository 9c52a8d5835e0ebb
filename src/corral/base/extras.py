"""How to add an optional feature's packages to this installation."""

import importlib.metadata
import importlib.util
import os
import shlex
import sys


def install_hint(extra: str) -> str:
    """It names the packages themselves, because the name `corral` on PyPI is another project's."""
    packages = []
    for requirement in importlib.metadata.requires("corral") or ():
        package, _, marker = requirement.partition(";")
        if marker.replace('"', "'").strip() == f"extra == '{extra}'":
            packages.append(package.strip())
    if importlib.util.find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    else:  # uv makes environments without pip.
        installer = ["uv", "pip", "install", "--python", sys.executable]
    sudo = [] if os.access(sys.prefix, os.W_OK) or sys.prefix == sys.base_prefix else ["sudo"]
    return f"Install it: {shlex.join([*sudo, *installer, *packages])}"
