"""Programs whose name says nothing about what they run."""

import re

_NAMES = re.compile(
    r"(python|pypy|node|nodejs|bun|deno|ruby|perl|php|java|dotnet|beam|lua|luajit|julia|R|electron)([-.\d].*)?"
)


def is_interpreter(name: str) -> bool:
    return bool(_NAMES.fullmatch(name))
