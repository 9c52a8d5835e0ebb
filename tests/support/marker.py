"""Compare what corral finds in a script with what bash runs, through `mark`, which only takes notes."""

import re
import subprocess

from corral import rules
from corral.evidence import World
from corral.model.effects import UNKNOWN
from corral.model.scope import Scope
from tests.support.world import SYSTEM_PATH

FILES = ("a.txt", "b.txt", "ab.py", ".hidden", "one/a.txt", "one/two/c.py", "with space/d.txt")


class Bench:
    """A folder with a few files, in which scripts are both read and run."""

    def __init__(self, root):
        self.folder = root / "work"
        for name in FILES:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).touch()
        (self.folder / "link").symlink_to("one/two")
        self.notes = root / "notes"
        program = root / "bin/mark"
        program.parent.mkdir()
        program.write_text(f"#!/bin/sh\nprintf '%s\\0' \"$@\" END >> {self.notes}\n")
        program.chmod(0o755)
        self.env = {
            "PATH": f"{program.parent}:{SYSTEM_PATH}",
            "HOME": str(self.folder / "one"),
            "LC_ALL": "C",
        }

    def bash(self, *args):
        how = {"cwd": self.folder, "env": self.env, "stdin": subprocess.DEVNULL, "timeout": 60}
        return subprocess.run(["bash", *args], capture_output=True, **how)

    def is_valid(self, script):
        checked = self.bash("-n", "-c", "--", script)
        return checked.returncode == 0 and not checked.stderr

    def ran(self, script):
        """The arguments of each `mark` that bash runs."""
        self.notes.write_bytes(b"")
        self.bash("-c", "--", script)
        calls = self.notes.read_bytes().decode(errors="surrogateescape").split("END\0")[:-1]
        return [tuple(call.split("\0")[:-1]) for call in calls]

    def effects(self, script):
        world = World(Scope(str(self.folder), allowed=(str(self.folder),)), self.env)
        return rules.of_script(script, world, str(self.folder))

    def found(self, script):
        """The arguments of each `mark` that corral expects."""
        return [
            each.argv[1:] for each in self.effects(script) if each.rule == "run" and each.argv[0] == "mark"
        ]

    def missed(self, script):
        found = self.found(script)
        return [call for call in self.ran(script) if not any(covers(each, call) for each in found)]


def covers(expected, real):
    """Whether the arguments may be those expected. An unknown part stands for any text, or any words."""
    if not any(UNKNOWN in word for word in expected):
        return expected == real
    pieces = "\1".join(expected).split(UNKNOWN)[::2]
    pattern = ".*".join(re.escape(piece.strip("\1")) for piece in pieces)
    return re.fullmatch(f"\1*{pattern}\1*", "\1".join(real), re.DOTALL) is not None
