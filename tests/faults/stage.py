"""A project to break, the promises to check in it, and the tally of one part's faults."""

import importlib
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from corral import cli
from corral.store import keys
from tests.faults import family
from tests.support.undo import contents
from tests.support.waiting import wait_until
from tests.support.world import Project, populate

BIN = Path(sys.executable).parent
# A command that needs approval adds a line to this file before anything else.
MARK = "ran"
NOTHING_TO_UNDO = "nothing to undo"
# What the scenes' own programs make, and undo leaves: the mark, and sed's temporary files.
_MADE = re.compile(rf"{MARK}|keep/sed\w{{6}}")
_SCRIPTS = {
    "tidy.pl": "unlink or die for glob 'keep/*.txt keep/large keep/link keep/deep/*'; rmdir 'keep/deep';\n",
    "edit.sh": "for f in keep/[1-4].txt; do sed -i s/File/Changed/ $f; done\n"
    "chmod 600 keep/5.txt; echo new > keep/6.txt; echo more >> keep/large\n",
}
_LENIENT = """
rules:
  - {match: {verb: [delete, overwrite]}, decision: allow}
  - {match: {rule: "git.*"}, decision: allow}
"""

for module in ("app", "approvals", "log", "stop", "timeline", "undo"):
    importlib.import_module(f"corral.cli.{module}")


class Result(NamedTuple):
    code: int
    output: str


class Call:
    """A subcommand in a fork of the driver. Its modules are loaded, so its time is all real work."""

    def __init__(self, stage, *args):
        self._output = os.memfd_create("output")
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.setsid()
                os.chdir(stage.path)
                os.dup2(self._output, 1)
                os.dup2(self._output, 2)
                sys.argv = [str(BIN / "corral"), *map(str, args)]
                cli.main()
            finally:
                os._exit(99)

    def wait_for(self, words):
        """Returns the output so far, once it has `words`."""
        wait_until(lambda: words in self._said(), 120, lambda: f"{words!r} in {self._said()!r}")
        return self._said()

    def _said(self):
        return os.pread(self._output, os.fstat(self._output).st_size, 0).decode(errors="replace")

    def result(self):
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        result = Result(code, self._said())
        os.close(self._output)
        return result


class Run(Call):
    """corral from its launcher, as an agent starts it."""

    def __init__(self, stage, *args, launcher=(BIN / "corral",)):
        self._output = os.memfd_create("output")
        streams = {"stdin": subprocess.DEVNULL, "stdout": self._output, "stderr": self._output}
        how = {"cwd": stage.path, "env": stage.env, "start_new_session": True}
        self._process = subprocess.Popen([*launcher, *args], **streams, **how)
        self.pid = self._process.pid

    def result(self):
        wait_until(lambda: not family.is_alive(self.pid), 120, lambda: f"corral to end: {family.listing()}")
        result = super().result()
        self._process.returncode = result.code
        return result


class Stage(Project):
    """The sample project with more to lose. While it is the latest, this process shares its state."""

    def __init__(self, root, sandbox):
        super().__init__(root, BIN)
        populate(self)
        for number in range(1, 13):
            self.write(f"keep/{number}.txt", f"File {number}\n" * number)
        self.write("keep/deep/odd\nname", "Deep.\n").chmod(0o640)
        self.write("keep/large", "0123456789" * 20_000)
        (self / "keep/link").symlink_to("1.txt")
        for name, text in _SCRIPTS.items():
            self.write(name, text)
        self.write("README.md", "Staged.\n")
        self.git("add", "README.md")
        os.environ.clear()
        os.environ.update(self.env)
        self.policy(f"sandbox: {sandbox}\napprovers: {{kim: {keys.create('kim')}}}\n")
        self.lenient = ("--policy", str(self.write(self.home / "lenient.yaml", _LENIENT)))
        self.remember()

    def remember(self):
        """Take the workspace as it is now for what must not be lost."""
        self.files, self.repository = self._files(), self._repository()

    def call(self, *args):
        return Call(self, *args).result()

    def run(self, *args, **options):
        return Run(self, *args, **options).result()

    def records(self, event):
        lines = self.call("log", "--json").output.splitlines()
        return [record for record in map(json.loads, lines) if record["event"] == event]

    def times_run(self):
        return len((self / MARK).read_text().splitlines()) if (self / MARK).exists() else 0

    def _files(self):
        return {name: found for name, found in contents(self.path).items() if not _MADE.fullmatch(name)}

    def _repository(self):
        looks = "git for-each-ref; git stash list --format=%H; git ls-files --stage; cat .git/HEAD"
        return self.host("sh", "-c", looks).stdout

    def differences(self):
        now = self._files()
        names = sorted(name for name in now | self.files if now.get(name) != self.files.get(name))
        return names + [".git"] * (self._repository() != self.repository)

    # The promises

    def nothing_changed(self):
        assert not self.times_run(), "an unapproved command ran"
        assert not (changed := self.differences()), f"changed without approval: {changed}"

    def no_process_is_left(self):
        wait_until(lambda: not family.remaining(), 20, lambda: f"these to end: {family.listing()}")

    def _take_back_each_step(self, words):
        """Yields each result, until there is nothing left to take back."""
        nothing = f"nothing to {words[0]}"
        lines = self.call("timeline", "--json").output.splitlines()
        # Background work is taken back only by its id. It is newer than the command that left it.
        for step in (json.loads(line) for line in lines if line.startswith("{")):
            is_due = step["background"] and step["state"] in ("kept", "interrupted")
            if is_due and nothing not in (done := self.call(*words, step["id"])).output:
                yield done
        while nothing not in (done := self.call(*words)).output:
            yield done

    def everything_comes_back(self, how="undo"):
        """By "undo" or "rewind". Returns whether that took a change for newer work, and needed --force."""
        # A killed git leaves its locks, with or without corral, and tells the person to remove them.
        for lock in (self / ".git").rglob("*.lock"):
            lock.unlink()
        forced, words = False, (how, "--yes") if how == "rewind" else (how,)
        said = []
        for done in self._take_back_each_step(words):
            if hint := re.search(rf"corral {how} --force ([\w.]+)", done.output):
                forced, done = True, self.call(*words, "--force", hint[1])
                for copy in self.path.rglob(f"*.before-{hint[1]}*"):
                    copy.unlink()
            assert done.code == 0, f"{how} failed: {done}"
            said.append(done.output)
        assert not (lost := self.differences()), f"not as they were after {how}: {lost}, {said}"
        for name in filter(_MADE.fullmatch, contents(self.path)):
            (self / name).unlink()
        return forced

    def log_verifies(self):
        verify = self.call("log", "--verify")
        assert verify.code == 0, f"the log does not verify: {verify}"

    def next_command_works(self):
        result = self.run("-c", "echo next | cat")
        assert (result.code, result.output[-5:]) == (0, "next\n"), f"the next command failed: {result}"

    def recovers(self, how="undo"):
        """All the promises that hold after any fault."""
        self.no_process_is_left()
        forced = self.everything_comes_back(how)
        self.next_command_works()
        self.log_verifies()
        self.no_process_is_left()
        return forced


def patched(code):
    """A launcher that runs `code` in corral's process first."""
    return sys.executable, "-Ic", f"{code}\nfrom corral.cli import main\nmain()"


def ends_cleanly(result, *codes):
    """With one of `codes`, and with no crash on the way."""
    crashed = re.search("Traceback|internal error|could not judge.*Error\\(", result.output)
    assert result.code in codes and not crashed, f"ended badly: {result}"


class Trial:
    """One part's random numbers, scratch folder and findings."""

    def __init__(self, seed, quick, sandbox, turns):
        self.random, self.quick, self.turns = random.Random(seed), quick, turns
        self.counts, self.failures = Counter(), []
        self.sandbox, self._stage = sandbox, None

    def __enter__(self):
        family.adopt_orphans()
        # Not under /tmp, which the sandbox replaces.
        self.root = self.stages = Path(tempfile.mkdtemp(prefix="corral-faults-", dir="/var/tmp"))
        return self

    def __exit__(self, *_):
        family.end_all()
        subprocess.run(["chmod", "-R", "u+rwX", self.root], capture_output=True)
        shutil.rmtree(self.root, ignore_errors=True)

    @property
    def stage(self):
        self._stage = self._stage or Stage(tempfile.mkdtemp(dir=self.stages), self.sandbox)
        return self._stage

    def start_afresh(self):
        self._stage = None

    def sample(self, population, when_quick):
        population = list(population)
        return self.random.sample(population, min(when_quick, len(population))) if self.quick else population

    @contextmanager
    def fault(self, name, stage=None):
        """Yields the stage. After a broken promise, the next fault gets a fresh one."""
        self.counts["faults"] += 1
        try:
            yield stage or self.stage
        except AssertionError as error:
            self.failures.append(f"{name}: {error}")
            print(f"{name}: {error}", file=sys.stderr, flush=True)
            family.end_all()
            self.start_afresh()
