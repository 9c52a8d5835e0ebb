"""Subcommands that change the files of the working tree."""

import os
from collections.abc import Iterator, Sequence

from corral.base.locations import inside
from corral.evidence.git import NoEvidence
from corral.git.config import canonical, is_command, is_true
from corral.model.effects import Effect, Target, known, placeholder
from corral.rules.files import acting, creation, last_name
from corral.rules.files.copy import destinations, moving
from corral.rules.files.write import patched_files, reads_from_git
from corral.rules.git import losses
from corral.rules.git.command import Command
from corral.rules.options import Parsed

_FROM_FILE = "--pathspec-from-file= --pathspec-file-nul"
_ANY_PATH = placeholder("paths")
_REF_WORDS = ("branch", "ref", "rev", "sha", "commit", "tag", "base", "head", "hash")


def _pathspecs(parsed: Parsed, operands: Sequence[str]) -> list[str]:
    return [_ANY_PATH] if parsed.has("--pathspec-from-file") else list(operands)


def _is_path(git: Command, word: str) -> bool:
    """Whether an ambiguous word is a pathspec. A missing file is not: restoring it loses nothing."""
    if not known(word):
        return not any(hint in word.lower() for hint in _REF_WORDS)
    path = git.call.target(word).path
    if path is None:
        ending = word.rpartition(".")[2] if "." in word else "0"
        return word.startswith(("*", ":")) or word.endswith("/") or not ending or ending.isalpha()
    if not (git.world.exists(path) or word.startswith(":") or any(char in word for char in "*?[")):
        return False
    try:
        return word.startswith(":") or git.repository.commit(word) is None
    except NoEvidence:
        return True


def reset(git: Command) -> Iterator[Effect]:
    parsed = git.parse(f"--hard --soft --mixed --merge --keep --recurse-submodules=? {_FROM_FILE}")
    mode = parsed.last("--hard", "--soft", "--mixed", "--merge", "--keep")
    revision = parsed.operands[0] if parsed.operands and parsed.dashes != 0 else "HEAD"
    revision = "HEAD" + revision[1:] if revision[:1] == "@" and revision[1:2] != "{" else revision
    if mode == "--hard":
        yield from losses.edits(git, "git.reset-hard", source=revision)
        yield from _submodule_edits(git, "git.reset-hard") if parsed.has("--recurse-submodules") else ()
    elif mode == "--merge" and not _in_progress(git):
        yield from losses.edits(git, "git.reset-hard", source=revision)
    if mode in ("--hard", "--merge", "--keep"):
        yield from losses.commits(git, "git.reset-hard", ["HEAD"] if revision != "HEAD" else [], revision)
    else:
        # What the dropped commits changed stays in the working tree.
        git.earlier.note_unstaging()
        path = git.call.target(revision).path
        git.earlier.tree_unknown |= revision != "HEAD" and not (path and git.world.exists(path))


def checkout(git: Command) -> Iterator[Effect]:
    parsed = git.parse(
        "-f|--force -b= -B= --orphan= -p|--patch -2|--ours -3|--theirs -m|--merge --conflict= -d|--detach"
        f" -t|--track=? --recurse-submodules=? {_FROM_FILE}"
    )
    operands = parsed.operands
    if parsed.dashes is not None:
        count = parsed.dashes
    else:
        branching = parsed.has("-b", "-B", "--orphan", "-d", "-t")
        count = int(bool(operands) and (branching or not _is_path(git, operands[0])))
    revision = operands[0] if count else None
    pathspecs = _pathspecs(parsed, operands[count:])
    if pathspecs or parsed.has("-p"):
        yield from losses.edits(
            git, "git.checkout-files", pathspecs, source=revision, conflicts=not _picks_side(parsed)
        )
    else:
        yield from _switching(git, parsed, revision, parsed.value("-b", "--orphan"), parsed.value("-B"))


def _picks_side(parsed: Parsed) -> bool:
    return parsed.has("--ours", "--theirs", "--merge", "--conflict")


def switch(git: Command) -> Iterator[Effect]:
    parsed = git.parse(
        "-f|--force|--discard-changes -c|--create= -C|--force-create= --orphan= --conflict= -d|--detach"
        " -t|--track=? --recurse-submodules=?"
    )
    revision = parsed.operands[0] if parsed.operands else None
    return _switching(git, parsed, revision, parsed.value("-c", "--orphan"), parsed.value("-C"))


def _switching(
    git: Command, parsed: Parsed, revision: str | None, new: str | None, reset: str | None
) -> Iterator[Effect]:
    if parsed.has("--force"):
        yield from losses.edits(git, "git.checkout-force", source=revision or "HEAD")
        yield from _submodule_edits(git, "git.checkout-force") if parsed.has("--recurse-submodules") else ()
    if reset:
        yield from losses.commits(git, "git.branch-reset", [f"refs/heads/{reset}"], revision or "HEAD")
    git.earlier.sources += [revision] if revision and known(revision) else []
    git.earlier.new_refs += [f"refs/heads/{name}" for name in (new, reset) if name]
    if new or reset or parsed.has("--detach"):
        git.earlier.head = None
    elif revision:
        git.earlier.head = f"refs/heads/{revision}" if known(revision) and revision != "-" else None


def restore(git: Command) -> Iterator[Effect]:
    parsed = git.parse(
        "-s|--source= -S|--staged -W|--worktree -p|--patch -2|--ours -3|--theirs -m|--merge"
        f" --conflict= {_FROM_FILE}"
    )
    pathspecs = _pathspecs(parsed, parsed.operands)
    if parsed.has("-S") and not parsed.has("-W"):
        git.earlier.note_unstaging()
    elif pathspecs or parsed.has("-p"):
        source = parsed.value("-s") or ("HEAD" if parsed.has("-S") else None)
        yield from losses.edits(
            git, "git.checkout-files", pathspecs, source=source, conflicts=not _picks_side(parsed)
        )


def read_tree(git: Command) -> Iterator[Effect]:
    parsed = git.parse("--reset -n|--dry-run --prefix= --index-output= --empty")
    if parsed.has("--reset") and parsed.has("-u") and not parsed.has("-n"):
        yield from losses.edits(
            git, "git.checkout-force", source=parsed.operands[-1] if parsed.operands else "HEAD"
        )
    git.earlier.tree_unknown |= not parsed.has("-n")


def checkout_index(git: Command) -> Iterator[Effect]:
    parsed = git.parse("-f|--force -a|--all --prefix= --stdin --temp --stage=")
    if prefix := parsed.value("--prefix"):
        yield from acting(git.call, "files.overwrite" if parsed.has("-f") else "files.write", [prefix])
    elif parsed.has("-f") and not parsed.has("--temp"):
        yield from losses.edits(git, "git.checkout-files", parsed.operands or ["."])


def _in_progress(git: Command) -> bool:
    marks = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply", "sequencer")
    try:
        return any(git.world.exists(f"{git.repository.git_dir}/{mark}") for mark in marks)
    except NoEvidence:
        return False


def sequence(git: Command) -> Iterator[Effect]:
    """rebase, merge, cherry-pick, revert and am. They add commits; the reflog keeps replaced ones."""
    parsed = git.parse("-x|--exec= --abort --skip --ff --no-ff --ff-only --no-edit -m= -q|--quiet")
    git.earlier.committed = True
    plain = all(flag.listed for flag in parsed.flags) and not parsed.has("--abort")
    git.earlier.merged = (
        list(parsed.operands) if git.name == "merge" and plain and git.is_sure_to_precede() else []
    )
    for script in parsed.values("--exec") if git.name == "rebase" else ():
        yield from git.running(script)
    # Aborting a rebase is a hard reset. The conflicts are git's own work, so only other edits count.
    if git.name in ("rebase", "am") and parsed.has("--abort", "--skip") and _in_progress(git):
        yield from losses.edits(git, "git.abort", conflicts=False)


def apply(git: Command) -> Iterator[Effect]:
    parsed = git.parse("-R|--reverse --check --stat --numstat --summary --cached -p= --directory= --apply")
    if parsed.has("--check", "--stat", "--numstat", "--summary", "--cached") and not parsed.has("--apply"):
        return
    if parsed.has("-R") and reads_from_git(git.call, "diff"):
        yield from losses.edits(git, "git.checkout-files", source="HEAD")
    elif not parsed.has("--directory"):
        yield from acting(
            git.call, "files.write", patched_files(git.call.stdin.text or "", parsed.value("-p") or "1")
        )


def clean(git: Command) -> Iterator[Effect]:
    parsed = git.parse("-f|--force -n|--dry-run --no-dry-run -i|--interactive -e|--exclude= -d -x -X")
    if parsed.last("-n", "--no-dry-run") == "-n":
        return
    if git.in_scratch():
        # The same command may have moved something of value there.
        yield from acting(git.call, "git.clean", ["."])
        return
    try:
        if not (parsed.has("-f", "-i") or _cleans_unforced(git) or not all(map(known, git.args))):
            return
        if git.earlier.tree_unknown or not (all(map(known, git.args)) and git.reads_pathspecs_plainly()):
            raise NoEvidence("cannot list them before the command runs")
        paths = _would_clean(git, parsed)
    except NoEvidence as error:
        yield git.unchecked("git.clean", f"git {error}", parsed.operands)
        return
    if paths:
        yield git.call.effect("git.clean", [Target(path, path) for path in paths])
    else:
        yield git.effect("git.clean", decision="allow", reason="finds nothing to delete", hint="")


def _cleans_unforced(git: Command) -> bool:
    return not is_true(dict(git.settings()).get("clean.requireforce", "true"))


def _would_clean(git: Command, parsed: Parsed) -> list[str]:
    flags = [flag.names[0] for flag in parsed.flags if flag.names[0] in ("-f", "-d", "-x", "-X")]
    if "-X" not in flags and _ignores_may_change(git):
        flags.append("-x")
    elif git.earlier.untracked_saved and not parsed.has("-x", "-X"):
        return []
    flags += [f"--exclude={pattern}" for pattern in parsed.values("-e")]
    ignoring = [f"{key}={value}" for key, value in git.given_settings() if key == "core.excludesfile"]
    output = git.repository.ask("clean", "-n", *flags, "--", *parsed.operands, cwd=git.cwd, settings=ignoring)
    names = [line[len("Would remove ") :] for line in output.split("\n") if line.startswith("Would remove ")]
    paths = [os.path.normpath(f"{git.cwd}/{_unquoted(name)}") for name in names]
    # git cannot list what the same command has yet to move there.
    paths += sorted(path for path in git.world.moved_to if inside(path, git.repository.root))
    if git.earlier.unstaged and not parsed.has("-X"):
        changes = git.repository.matching(parsed.operands or ["."], cwd=git.cwd).changes
        paths += [path for path, change in changes.items() if change.staged == "A"]
    return paths


def _ignores_may_change(git: Command) -> bool:
    """Whether an earlier part of the command changes a .gitignore, so that git's present answer is stale."""
    repository, earlier = git.repository, git.earlier
    changed = list(git.call.memory.changed_ignores)
    if earlier.reverted:
        listing = repository.matching([":(glob,top)**/.gitignore"], untracked=earlier.untracked_saved)
        changed += [*listing.changes, *listing.untracked]
    for revision in filter(None, map(repository.commit, earlier.sources)):
        differing = repository.paths("diff-tree", "-r", "-z", "--name-only", "HEAD", revision)
        changed += [path for path in differing if path.endswith("/.gitignore")]
    return bool(changed)


def _unquoted(name: str) -> str:
    """git writes a name with odd characters as a C string."""
    if not name.startswith('"'):
        return name
    return os.fsdecode(os.fsencode(name[1:-1]).decode("unicode_escape").encode("latin-1"))


def rm(git: Command) -> Iterator[Effect]:
    parsed = git.parse(f"-n|--dry-run --cached -f|--force {_FROM_FILE}")
    pathspecs = _pathspecs(parsed, parsed.operands)
    if parsed.has("--cached"):
        git.earlier.tree_unknown = True
    elif pathspecs and not parsed.has("-n") and not git.in_scratch():
        try:
            tracked = (
                git.repository.matching(pathspecs, cwd=git.cwd).tracked
                if all(map(known, pathspecs))
                else set()
            )
        except NoEvidence:
            tracked = set()
        if not tracked:
            yield from acting(git.call, "git.rm", pathspecs)
        # A file that is already gone cannot be lost.
        yield from acting(git.call, "git.rm", sorted(filter(git.world.exists, tracked)))


def mv(git: Command) -> Iterator[Effect]:
    parsed = git.parse("-f|--force -n|--dry-run")
    if not parsed.has("-n"):
        yield from moving(git.call, destinations(git.call, parsed), replaces=parsed.has("-f"))


def worktree(git: Command) -> Iterator[Effect]:
    parsed = git.parse("-f|--force -b= -B= --reason= --expire=")
    action, *words = parsed.operands or ("list",)
    if action == "add" and words:
        if (path := git.call.target(words[0], follow=True).path) and not git.world.exists(path):
            git.world.new_worktrees.add(path)
        yield creation(git.call, words[0], folder=True)
        if branch := parsed.value("-B"):
            yield from losses.commits(git, "git.branch-reset", [f"refs/heads/{branch}"], [*words, "HEAD"][1])
    elif action == "move" and len(words) == 2:
        yield from moving(git.call, [(words[0], words[1])], replaces=False)
    elif action == "remove" and words and not git.in_scratch():
        path = git.call.target(words[0], follow=True).path
        if path and git.world.is_folder(path):
            # Unforced, git refuses where it sees work. It does not look at ignored files.
            seen = () if parsed.has("-f") else ("uncommitted edits", "untracked")
            yield losses.work_in(git, "git.worktree-remove", [path], seen)
        elif parsed.has("-f") and not (
            path and (git.world.in_scratch(path) or path in git.world.new_folders)
        ):
            yield git.unchecked("git.worktree-remove", "corral does not find that folder", words[:1])


def submodule(git: Command) -> Iterator[Effect]:
    words = [word for word in git.args if word not in ("-q", "--quiet", "--recursive")]
    if words[:1] == ["foreach"]:
        yield from git.running(" ".join(words[1:]), anywhere=True)
        return
    parsed = git.parse("-f|--force --depth= -j|--jobs= --reference= -b|--branch= --name=")
    action, *pathspecs = parsed.operands or ("status",)
    if parsed.has("-f") and action in ("deinit", "update"):
        yield from _submodule_edits(git, "git.submodule-force", pathspecs, whole=action == "deinit")


def _submodule_edits(
    git: Command, rule_id: str, pathspecs: Sequence[str] = (), whole: bool = False
) -> Iterator[Effect]:
    if git.in_scratch():
        return
    try:
        pathspecs = pathspecs if pathspecs and all(map(known, pathspecs)) else [":/"]
        lines = git.repository.ask(
            "ls-files", "-z", "-s", "--full-name", "--", *pathspecs, cwd=git.cwd
        ).split("\0")
    except NoEvidence as error:
        yield git.unchecked(rule_id, f"git {error}")
        return
    folders = [
        f"{git.repository.root}/" + line.partition("\t")[2] for line in lines if line.startswith("160000")
    ]
    if whole and not folders:
        yield git.unchecked(rule_id, "git knows no such submodule", pathspecs)
    else:
        yield losses.work_in(git, rule_id, folders, () if whole else ("untracked", "ignored by git"))


def create(git: Command) -> Iterator[Effect]:
    """clone and init."""
    parsed = git.parse(
        "-b|--branch|--initial-branch= -o|--origin= -u|--upload-pack= -c|--config= -j|--jobs="
        " --depth= --template="
        " --reference= --separate-git-dir= --filter= --shallow-since= --shallow-exclude="
        " --object-format= --revision="
    )
    for script in parsed.values("-u"):
        yield from git.running(script)
    for key, _, value in (setting.partition("=") for setting in parsed.values("-c")):
        if is_command(canonical(key)):
            yield from git.running(value.removeprefix("!"))
    if git.name == "init":
        word = parsed.operands[0] if parsed.operands else "."
    elif parsed.operands:
        word = [*parsed.operands, last_name(parsed.operands[0]).rpartition(":")[2].removesuffix(".git")][1]
    else:
        return
    path = git.call.target(word, follow=True).path
    if path and not git.world.exists(path):
        git.world.new_repositories.add(path)
        yield creation(git.call, word, folder=True)


def output(git: Command) -> Iterator[Effect]:
    """Reading subcommands, some of whose options write a file or run a program."""
    parsed = git.parse("--output= -o= -x|--extcmd= -O|--open-files-in-pager=? --upload-pack|--exec=")
    words = parsed.values("--output") + (parsed.values("-o") if git.name == "archive" else [])
    if git.name == "bundle" and parsed.operands[:1] == ("create",):
        words += [word for word in parsed.operands[1:2] if word != "-"]
    yield from acting(git.call, "files.output", words, follow=True)
    if git.name == "format-patch":
        yield from acting(git.call, "files.write", parsed.values("-o"), follow=True)
    flag = {"difftool": "-x", "grep": "-O"}.get(git.name)
    for script in parsed.values(flag) if flag else ():
        yield from git.running(script, _ANY_PATH)
    for script in parsed.values("--upload-pack"):
        yield from git.running(script)
