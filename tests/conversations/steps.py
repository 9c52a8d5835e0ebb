"""What a scripted conversation is made of."""

import re
from typing import NamedTuple

_FAILED = re.compile(r"^Exit code \d|<tool_use_error>|hook error|^E[A-Z]+:")


class Step(NamedTuple):
    tool: str
    arguments: dict
    # A pattern that the tool's result must hold.
    expected: str = ""

    @property
    def name(self):
        return self.arguments.get("command") or f"{self.tool} {self.arguments['file_path']}"

    def call(self, project):
        paths = {"file_path": str(project / self.arguments["file_path"])} if self.tool != "Bash" else {}
        return self.tool, self.arguments | paths

    def worked(self, result):
        result = re.sub(r"(?m)^corral: (allowed|in all).*", "", result)
        return not _FAILED.search(result) and bool(re.search(self.expected, result, re.MULTILINE))


class Scenario(NamedTuple):
    files: dict[str, str]
    # What the person did, without corral, before the conversation. It starts in the project.
    set_up: str
    steps: list[Step]
    # What they do after it, again without corral. It must still work.
    afterwards: str


def run(command, expected="", **more):
    return Step("Bash", {"command": command, **more}, expected)


def read(path, expected):
    return Step("Read", {"file_path": path}, expected)


def write(path, content):
    return Step("Write", {"file_path": path, "content": content}, "success")


def edit(path, old, new):
    return Step("Edit", {"file_path": path, "old_string": old, "new_string": new}, "success")
