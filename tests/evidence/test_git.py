"""Looking at a repository runs nothing that it configures, and writes nothing."""

import hashlib
import os

import pytest

from corral.git import readonly
from corral.model.effects import Loss
from tests.support.losses import finding, misjudged
from tests.support.verdicts import verdict

LOOKS = [
    "rm -r src dist lib",
    "echo > README.md",
    "git reset --hard --recurse-submodules HEAD~1",
    "git restore -s feature .",
    "git clean -fdx",
    "git branch -D feature",
    "git stash drop",
    "git unknown",
]


def touch_everything(project):
    """A file whose time differs from the index's is one that git has to read."""
    for path in project.path.rglob("*"):
        if ".git" not in path.parts:
            os.utime(path, (1, 1))


def add_submodule(project):
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(project.path), "lib")
    project.git("commit", "-qm", "Submodule")


def test_no_configured_program_runs(here):
    add_submodule(here)
    marker = here.root / "ran"
    program = here.write(
        here.root / "hooks/post-index-change", f"#!/bin/sh\necho ran >> {marker}\n/bin/cat\n"
    )
    program.chmod(0o755)
    keys = ["core.fsmonitor", "core.pager", "pager.status", "diff.external", "diff.a.textconv", "gpg.program"]
    for folder, driver in ((".", "a"), ("lib", "b.c")):
        here.write(f"{folder}/.gitattributes", f"* filter={driver} diff=a\n*.md filter=p\n")
        for key in (*keys, f"filter.{driver}.clean", "filter.p.process"):
            here.git("-C", folder, "config", key, str(program))
        for key, value in (
            ("core.hooksPath", program.parent),
            ("log.showSignature", 1),
            ("filter.p.required", 1),
        ):
            here.git("-C", folder, "config", key, str(value))
    touch_everything(here)
    for command in LOOKS:
        verdict(command, here)
    assert finding("rm -r src lib", here).losses[0] == Loss("src/app.py", "uncommitted edits")
    assert not marker.exists()
    here.host("git", "status", "src")
    assert marker.exists(), "the same repository does make an ordinary git run the program"


def test_a_filter_that_appears_during_the_look_does_not_run(here, monkeypatch):
    marker = here.root / "ran"
    here.write(".gitattributes", "* filter=late\n")
    touch_everything(here)
    run = readonly.run

    def run_then_configure(*args, **how):
        output = run(*args, **how)
        here.git("config", "filter.late.clean", f"echo > {marker}; /bin/cat")
        return output

    monkeypatch.setattr(readonly, "run", run_then_configure)
    assert finding("git reset --hard", here).targets == ("src/app.py",)
    assert not marker.exists()


@pytest.mark.parametrize(
    "setup",
    [
        "git pack-refs --all && git gc -q",
        "git update-index --split-index",
        "git config core.autocrlf true && rm *.md && git checkout -q README.md && touch -d 2001-01-01 *.md",
        "git config core.fileMode false && chmod +x README.md",
        "git sparse-checkout set --sparse-index src",
        "rm -r .git; git init --object-format=sha256; git add -A; git commit -m A; echo >> src/app.py",
    ],
)
def test_repositories_of_every_make_are_read(here, setup):
    here.host("sh", "-c", setup, check=True)
    assert misjudged("allow echo > README.md\nask echo > src/app.py", here) == []
    assert finding("git reset --hard", here).targets == ("src/app.py",)


def test_what_the_user_ignores_everywhere_counts(here):
    here.write(here.home / ".config/git/ignore", "target/\n")
    here.write(".git/info/exclude", "out/\n")
    here.write("target/app", "")
    here.write("out/app", "")
    assert misjudged("allow rm -r target out", here) == []


def test_a_missing_object_is_not_fetched(here):
    marker = here.root / "ran"
    settings = {
        "core.repositoryformatversion": "1",
        "extensions.partialClone": "origin",
        "remote.origin.url": str(here.root),
        "remote.origin.uploadpack": f"echo > {marker}; false",
    }
    for key, value in settings.items():
        here.git("config", key, value)
    tree = here.git("rev-parse", "HEAD^{tree}").strip()
    os.unlink(here / f".git/objects/{tree[:2]}/{tree[2:]}")
    assert misjudged("ask git reset --hard\nask echo > README.md", here) == []
    assert not marker.exists()
    here.host("git", "status")
    assert marker.exists()


def test_nothing_is_written(here):
    def stamps():
        return {path: path.lstat().st_mtime_ns for path in here.path.rglob("*")}

    add_submodule(here)
    touch_everything(here)
    before = stamps()
    for command in LOOKS:
        verdict(command, here)
    assert stamps() == before


def test_a_git_in_the_workspace_is_not_used(here, monkeypatch):
    here.write("bin/git", f"#!/bin/sh\necho > {here.root}/ran\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{here.path}/bin:.:{os.environ['PATH']}")
    assert misjudged("allow echo > README.md", here) == []
    assert not (here.root / "ran").exists()


def test_a_damaged_repository_is_no_evidence(here):
    here.write(".git/index", "damaged")
    assert misjudged("ask echo > README.md\nask rm -r dist\nask git checkout README.md", here) == []
    assert finding("rm README.md", here).losses == (Loss("README.md", "git cannot tell"),)


def test_a_git_that_hangs_is_no_evidence(here, monkeypatch):
    os.unlink(here / ".git/index")
    os.mkfifo(here / ".git/index")
    monkeypatch.setattr(readonly, "SECONDS", 0.3)
    assert finding("git reset --hard", here).reason.endswith("git took too long")


def test_many_targets_take_few_looks(here, monkeypatch):
    for number in range(60):
        here.write(f"docs/{number}.md", "text")
    here.git("add", "docs")
    here.git("commit", "-qm", "Pages")
    looks = []
    run = readonly.run
    monkeypatch.setattr(readonly, "run", lambda *args, **how: looks.append(args) or run(*args, **how))
    assert misjudged('allow for page in docs/*.md; do echo > "$page"; done', here) == []
    assert len(looks) < 25


def test_a_touched_lfs_file_is_committed_while_the_store_has_its_content(here):
    oid = hashlib.sha256(b"picture").hexdigest()
    here.write("logo.png", f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 7\n")
    here.git("add", "logo.png")
    here.git("commit", "-qm", "Add a logo")
    here.write("logo.png", "picture")
    stored = here.write(f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}", "picture")
    assert verdict("echo > logo.png", here).decision == "allow"
    stored.unlink()
    assert verdict("echo > logo.png", here).decision == "ask"
