"""Drive the real Claude Code, with a scripted model, through 30 ordinary steps in each of three projects.

It reports the steps that break and those that ask; a question is approved, and its step tried again.
Then it checks the timeline, rewinds the conversation, and compares the project with how it was.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from tests.conftest import BIN, CHECKOUT, NOBODY
from tests.conversations import lfs_release, mirror, pnpm_monorepo, uv_postgres
from tests.support import approvals, clients
from tests.support.world import Project

PROJECTS = {"pnpm": pnpm_monorepo.SCENARIO, "uv": uv_postgres.SCENARIO, "lfs": lfs_release.SCENARIO}
SET_UPS = {"bare": "without corral", "init": "corral init claude", "wrap": "corral claude"}

_SECONDS = 900
_MOST_QUESTIONS = 4
_REQUEST = re.compile(r"corral approve (\w+)")
# The package mirror and the git remotes, in the network namespace that the command gets.
_WITH_SERVERS = f"""
{mirror.PYTHON} -m http.server -b 127.0.0.1 -d "$1" {mirror.PORT} >/dev/null 2>&1 &
git daemon --listen=127.0.0.1 --base-path="$HOME/remotes" --export-all --enable=receive-pack 2>/dev/null &
curl -so /dev/null --retry 30 --retry-delay 1 --retry-connrefused {mirror.URL}
shift; exec "$@"
"""
# What a rewind must bring back. Build output may differ, and so may what a fetch has learned.
_STATE = """
state='git status -s; git branch --show-current; git for-each-ref refs/heads refs/tags; git ls-files -s'
eval "$state"; git submodule --quiet foreach "$state"; git stash list; git worktree list
{ git ls-files -z --recurse-submodules; git ls-files -zo --exclude-standard; } | xargs -0 cksum; cat .env
"""


def arguments():
    parser = argparse.ArgumentParser("scripts/conversations", description=__doc__)
    parser.add_argument("--project", action="append", choices=PROJECTS, help="default: all")
    parser.add_argument("--set-up", action="append", choices=SET_UPS, help="default: init and wrap")
    parser.add_argument("--corral", type=Path, metavar="BIN", help="another installation's bin folder")
    parser.add_argument("--no-rewind", action="store_true", help="stop after the conversation")
    parser.add_argument("--keep", action="store_true", help="leave the projects, each with its transcript")
    return parser.parse_args()


def install(folder):
    """Claude Code will not skip its prompts for root, so corral must be where any user can run it."""
    if os.geteuid():
        return BIN
    subprocess.run([BIN / "uv", "venv", "-q", "--python", mirror.PYTHON, folder], check=True)
    options = ["-q", "--link-mode=copy", "--compile-bytecode", "--python", folder / "bin/python"]
    subprocess.run([BIN / "uv", "pip", "install", *options, CHECKOUT], check=True)
    return folder / "bin"


class Conversation:
    def __init__(self, scenario, root, bin_dir, tmp):
        self.scenario, self.mirror = scenario, mirror.fetch()
        self.project = project = Project(root, bin_dir, None if os.geteuid() else NOBODY)
        postgres = max(Path("/usr/lib/postgresql").glob("*/bin"))
        project.env["PATH"] = f"{self.mirror}/bin:{postgres}:{project.env['PATH']}"
        (project.home / "remotes").mkdir(parents=True)
        for name, text in {
            ".gitconfig": "[user]\n\tname = Test\n\temail = test@example.com\n",
            ".npmrc": f"registry={mirror.URL}/npm/\nupdate-notifier=false\n",
            ".config/uv/uv.toml": f'[[index]]\nurl = "{mirror.URL}/simple"\ndefault = true\n',
        }.items():
            project.write(project.home / name, text)
        for name, text in scenario.files.items():
            project.write(name, text)
        os.chown(tmp, project.uid or -1, project.uid or -1)
        self.agents = clients.Agents(project, clients.install(), tmp)
        # Each try of each step, with what the model was told.
        self.tries = []
        self.faults = []
        self.log = ""

    def start(self, *argv, steps=()):
        served = ("sh", "-c", _WITH_SERVERS, "sh", self.mirror / "served", *argv)
        with self.agents.started(served, steps) as (process, _):
            return process.wait(_SECONDS)

    def as_person(self, script):
        if self.start("bash", "-c", " && ".join(script.strip().splitlines())):
            self.faults.append((f"the person's own `{script.strip()}` fails", self.agents.output))

    def talk(self, set_up):
        if set_up == "init":
            self.agents.init("claude")
        self.before = self.state()
        script = self._script()
        next(script)
        turns = [script.send] * (len(self.scenario.steps) * (_MOST_QUESTIONS + 1) + 1)
        self.start(*["corral"] * (set_up == "wrap"), *clients.CLAUDE, steps=turns)
        self.log += f"### the client\n{self.agents.output}\n"
        if (done := len({number for number, _, _ in self.tries})) < len(self.scenario.steps):
            self.faults.append((f"the client ended after {done} steps", self.agents.output))

    def _script(self):
        yield
        for number, step in enumerate(self.scenario.steps, 1):
            for _ in range(_MOST_QUESTIONS + 1):
                results = yield step.call(self.project)
                self.tries.append((number, step, results[-1]))
                if not (request := _REQUEST.search(results[-1])):
                    break
                approvals.approve(self.project, request[1])
        yield None

    def state(self):
        return self.project.host("sh", "-c", _STATE).stdout

    def rewind(self):
        """Review and rewind it, then take the rewind back, so that the person can carry on."""
        after, steps = self.state(), self._timeline()
        commands = {step.arguments.get("command") or step.name for step in self.scenario.steps}
        others = sorted({step["command"] for step in steps} - commands)
        print(f"  {len(steps)} steps in the timeline; those that are not the agent's: {others}")
        if len(names := {step["conversation"] for step in steps}) != 1 or not all(names):
            self.faults.append(("the timeline does not hold one conversation", str(names)))
        logged = {record.get("command", "").partition(" #")[0] for record in self.project.log()}
        if missing := [name for name in commands - logged if not name.startswith("Read ")]:
            self.faults.append(("steps are missing from the log", "\n".join(missing)))
        self._check(after, "changes", "--conversation", "last")
        if self._check(self.before, "rewind", "--conversation", "last", "--yes"):
            self._check(after, "rewind", self._timeline()[0]["id"], "--yes")

    def _timeline(self):
        return [json.loads(line) for line in self.project.corral("timeline", "--json").stdout.splitlines()]

    def _check(self, wanted, *argv):
        done = self.project.corral(*argv)
        differences = sorted({*wanted.splitlines()} ^ {*self.state().splitlines()})
        self.log += f"### corral {' '.join(argv)}\n{done.stdout}{done.stderr}\n"
        if done.returncode or differences:
            title = f"`corral {' '.join(argv)}` exits {done.returncode}, with {len(differences)} differences"
            self.faults.append((title, "\n".join([done.stderr, *differences])))
        return not differences

    def report(self):
        """Returns whether nothing broke."""
        last = {number: (step, result) for number, step, result in self.tries}
        broken = [
            (f"step {n} broke: {step.name}", said)
            for n, (step, said) in last.items()
            if not step.worked(said)
        ]
        asked = [
            (f"step {n} asked: {step.name}", said) for n, step, said in self.tries if _REQUEST.search(said)
        ]
        print(f"  {len(last)} steps, {len(broken)} broken, {len(asked)} asked")
        for title, detail in (*broken, *self.faults):
            print(f"  {title}\n{textwrap.indent(detail.strip()[-700:], ' ' * 6)}")
        for title, said in asked:
            print(f"  {title}", *re.findall(r"(?m)^ +why: .*", said), sep="\n    ")
        transcript = (f"### {number}. {step.name}\n{said}\n" for number, step, said in self.tries)
        (self.project.root / "transcript").write_text("\n".join(transcript) + self.log)
        return not broken and not self.faults


def main():
    args = arguments()
    os.umask(0o022)
    root = Path(tempfile.mkdtemp(prefix="corral-conversations-", dir="/var/tmp"))
    root.chmod(0o755)
    all_well = True
    try:
        bin_dir = args.corral or install(root / "venv")
        for name in args.project or PROJECTS:
            for set_up in args.set_up or ("init", "wrap"):
                print(f"{name}, {SET_UPS[set_up]}", flush=True)
                with tempfile.TemporaryDirectory(prefix="corral-test-", dir="/tmp") as tmp:
                    conversation = Conversation(PROJECTS[name], root / f"{name}-{set_up}", bin_dir, tmp)
                    conversation.as_person(conversation.scenario.set_up)
                    conversation.talk(set_up)
                    if set_up != "bare" and not args.no_rewind:
                        conversation.rewind()
                    conversation.as_person(conversation.scenario.afterwards)
                    all_well &= conversation.report()
    finally:
        print(f"kept in {root}") if args.keep else shutil.rmtree(root, ignore_errors=True)
    return 0 if all_well else 1


sys.exit(main())
