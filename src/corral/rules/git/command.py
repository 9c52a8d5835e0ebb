"""One git command: where it acts, and what the same command line has done there before it."""

import os
from collections.abc import Iterable
from typing import Any

from corral import rules
from corral.base.locations import inside
from corral.evidence import git
from corral.evidence.git import NoEvidence, Repository
from corral.evidence.survey import place
from corral.git import readonly
from corral.git.commandline import CommandLine
from corral.git.config import canonical
from corral.git.subcommands import READING
from corral.model.effects import Effect, Target, known, shown
from corral.rules import options
from corral.rules.call import Call
from corral.rules.options import Parsed
from corral.shell.machine import NO_INPUT

# Variables whose value git hands to a shell.
COMMAND_VARIABLES = frozenset(
    """
    GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_PAGER GIT_SSH_COMMAND GIT_EXTERNAL_DIFF GIT_ASKPASS
    GIT_PROXY_COMMAND EDITOR VISUAL PAGER
""".split()
)


class OnlyHelp(Exception):
    """git will print its usage and do nothing."""


class Earlier:
    """What earlier parts of the command do to the repository, which makes git's present answers stale."""

    def __init__(self) -> None:
        # Edits or commits have come back into the working tree.
        self.tree_unknown = False
        # The edits have been stashed or committed; with `untracked_saved`, the untracked files too.
        self.edits_saved = False
        self.untracked_saved = False
        self.all_staged = False
        # The pathspecs that `git add` was given, each with its folder, and those that a commit has followed.
        self.added: list[tuple[tuple[str, ...], str]] = []
        self.added_and_committed: list[tuple[tuple[str, ...], str]] = []
        self.merged: list[str] = []
        # Tracked files have been put back, and perhaps a .gitignore with them.
        self.reverted = False
        # The other commits from which files have been checked out.
        self.sources: list[str] = []
        # New branches and tags, each with its commit.
        self.kept_commits: list[tuple[str, str]] = []
        self.unstaged = False
        self.stashed = False
        self.committed = False
        # The ref that HEAD will name. Empty if it has not changed, None if that cannot be told.
        self.head: str | None = ""
        self.new_refs: list[str] = []
        self.dropped_refs: list[str] = []
        self.settings: list[tuple[str, str]] = []

    def note_unstaging(self) -> None:
        self.unstaged, self.all_staged, self.added = True, False, []


class Command:
    def __init__(self, call: Call, line: CommandLine) -> None:
        self.name, self.args = line.subcommand, list(line.args)
        self.line = line
        for folder in filter(None, line.values("-C")):
            call = call._replace(cwd=call.target(folder, follow=True).path)
        self.call = call
        self.world = call.world
        self.earlier: Earlier = self.world.git_steps.setdefault(self._git_dir(), Earlier())

    def parse(self, spec: str = "") -> Parsed:
        parsed = options.parse(self.args, spec)
        if parsed.has("--help") or (parsed.has("-h") and self.name not in READING):
            raise OnlyHelp
        return parsed

    def reads_pathspecs_plainly(self) -> bool:
        """False under options such as --icase-pathspecs, which change what a pathspec selects."""
        flags = (name for name, _ in self.line.options)
        return not any(name.lower().endswith("pathspecs") for name in (*flags, *self.call.env))

    def _option(self, flag: str, variable: str) -> str | None:
        return self.line.value(flag) or self.call.env.get(variable)

    def _git_dir(self) -> str | None:
        if named := self._option("--git-dir", "GIT_DIR"):
            path = self.call.target(named).path
            return git.git_dir_at(path, self.world) if path else None
        around = self._around()
        return around.git_dir if around else None

    def _around(self) -> Repository | None:
        cwd = self.call.cwd
        return git.repository(cwd, self.world) if cwd and not self.call.remote else None

    @property
    def repository(self) -> Repository:
        git_dir, around = self._git_dir(), self._around()
        if git_dir is None:
            there = self.call.remote or self.call.cwd is None
            raise NoEvidence("cannot be asked there" if there else "finds no repository there")
        if tree := self._option("--work-tree", "GIT_WORK_TREE"):
            root = self.call.target(tree, follow=True).path
        else:
            root = around.root if around and around.git_dir == git_dir else self.call.cwd
        if root is None:
            raise NoEvidence("cannot be asked there")
        return (
            around
            if around and (root, git_dir) == (around.root, around.git_dir)
            else Repository(root, git_dir, self.world)
        )

    @property
    def cwd(self) -> str:
        """The folder that pathspecs start from."""
        root, cwd = self.repository.root, self.call.cwd
        return cwd if cwd and inside(cwd, root) else root

    def in_scratch(self) -> bool:
        """Whether the repository is a throwaway: in scratch or build output, or made by this command."""
        cwd, world = self.call.cwd, self.world
        if cwd is None or self.call.remote:
            return False
        redirected = self._option("--git-dir", "GIT_DIR") or self._option("--work-tree", "GIT_WORK_TREE")
        if not redirected and any(inside(cwd, folder) for folder in world.new_repositories):
            return True
        try:
            places = [self.repository.root, os.path.dirname(self.repository.common_dir)]
        except NoEvidence:
            return not (redirected or self.in_new_worktree()) and world.sandboxed and world.in_scratch(cwd)
        return all(place(path, world) and (world.sandboxed or not world.in_scratch(path)) for path in places)

    def is_sure_to_precede(self) -> bool:
        """Whether later parts may count on this one. If it fails, the guard judges them again."""
        return self.call.certain and self.world.sandboxed

    def is_at_top(self) -> bool:
        around = self._around()
        return around is not None and around.root == self.call.cwd

    def in_new_worktree(self) -> bool:
        """Whether this command made the working tree, though not the repository that it shares."""
        return any(inside(self.call.cwd or "", folder) for folder in self.world.new_worktrees)

    def given_settings(self) -> list[tuple[str, str]]:
        """What -c and the environment set, for this command alone."""
        env = self.call.env
        pairs = [word.partition("=") for word in self.line.values("-c")]
        settings = [(key, value if equals else "true") for key, equals, value in pairs]
        for word in self.line.values("--config-env"):
            key, _, variable = word.rpartition("=")
            settings.append((key, env.get(variable, "")))
        for name, key in env.items():
            if name.startswith("GIT_CONFIG_KEY_"):
                settings.append((key, env.get(name.replace("KEY", "VALUE"), "")))
        return [(canonical(key), value) for key, value in settings]

    def settings(self) -> list[tuple[str, str]]:
        """Every setting that the command will see, the one that wins last."""
        if self.call.remote:
            stored = []
        elif self._git_dir():
            stored = self.repository.config()
        else:
            stored = git.parse_config(readonly.run(self.world.scope, ["-C", "/", "config", "-z", "--list"]))
        return stored + self.earlier.settings + self.given_settings()

    def effect(self, rule_id: str, names: Iterable[str] = (), **overrides: Any) -> Effect:
        """An effect on things that have only a name, such as branches."""
        return self.call.effect(rule_id, [Target(shown(name)) for name in names], **overrides)

    def unchecked(self, rule_id: str, why: str, names: Iterable[str] = ()) -> Effect:
        """An effect that asks because git cannot show that nothing is lost."""
        effect = self.effect(rule_id, names, decision="ask")
        definite = all(map(known, self.call.argv)) and (self.call.cwd is not None or bool(self.call.remote))
        return effect._replace(reason=f"{effect.reason}, and {why}", definite=definite)

    def running(self, text: str, *args: str, anywhere: bool = False) -> list[Effect]:
        """The effects of shell text that git runs with `args` after it, from the top of the working tree."""
        around = self._around()
        cwd = None if anywhere else around.root if around else self.call.cwd
        # These are judged already. A git in `text` would judge them again, without end.
        env = {name: value for name, value in self.call.env.items() if name not in COMMAND_VARIABLES}
        inner = self.call._replace(cwd=cwd, env=env, stdin=NO_INPUT)
        if args:
            return rules.of_call(inner._replace(argv=("sh", "-c", f'{text} "$@"', "sh", *args)))
        return rules.of_text(text, inner)
