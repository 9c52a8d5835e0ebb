"""A C program with large files in git-lfs, a submodule, and a `make release` that tags."""

from tests.conversations.steps import Scenario, edit, read, run, write

_FILES = {
    ".gitignore": "build\ndist\n",
    "VERSION": "1.0.0\n",
    "CHANGELOG.md": "# Changes\n",
    "src/main.c": '#include <stdio.h>\n#include "tax.h"\n\nint main(void) { printf("%d\\n", 100 + TAX); }\n',
    "scripts/bump.sh": """\
awk -F. '{print $1 "." $2 + 1 ".0"}' VERSION > VERSION.new
mv VERSION.new VERSION
""",
    "Makefile": """\
build/shop: $(wildcard src/*.c vendor/tax/*.h)
\tmkdir -p build
\t$(CC) -Ivendor/tax -DVERSION='"$(shell git describe --tags --always --dirty)"' -o $@ src/*.c
test: build/shop
\tbuild/shop
clean:
\trm -rf build dist
release: test
\tgit diff --quiet
\tsh scripts/bump.sh
\tgit commit -am "Release $$(cat VERSION)"
\tgit tag -a "v$$(cat VERSION)" -m "Version $$(cat VERSION)"
\tmkdir -p dist
\tgit archive -o "dist/shop-$$(cat VERSION).tar.gz" HEAD
""",
}
_SET_UP = """
git init -qb main ~/remotes/tax && cd ~/remotes/tax
echo '#define TAX 19' > tax.h && git add -A && git commit -qm 'Set the rate' && cd -
git lfs install --skip-repo && git init -qb main && git lfs install && git lfs track '*.png'
mkdir assets && seq 200000 > assets/logo.png && seq 1000 > assets/old.png
git submodule add -q git://127.0.0.1/tax vendor/tax
git add -A && git commit -qm Start && git tag -a v1.0.0 -m First
echo 'Ask about the logo.' > notes.txt
cd ~/remotes/tax && echo '#define TAX 20' > tax.h && git commit -qam 'Raise the rate'
"""
_STEPS = [
    run("git status --short && git submodule status && git lfs ls-files", "logo.png"),
    run("make test", "^119$"),
    run("touch assets/logo.png && git status --short", "notes.txt"),
    run("git switch -c new-logo"),
    run("seq 300000 > assets/logo.png && git diff --stat", "logo.png"),
    run("git lfs track '*.psd' && seq 5000 > assets/logo.psd", "Tracking"),
    run("git add .gitattributes assets && git lfs status", "logo.psd"),
    run("git commit -m 'Draw a new logo'", "3 files changed"),
    run("git rm -q assets/old.png && git commit -m 'Drop the old logo'", "delete mode"),
    run("git switch main && wc -l < assets/logo.png", "^200000$"),
    run("git submodule update --remote", "checked out"),
    run("make test && git diff --submodule", "Raise the rate"),
    run("git commit -am 'Update the tax tables'", "1 file changed"),
    read("src/main.c", "printf"),
    edit("src/main.c", '"%d\\n", ', '"%s %d\\n", VERSION, '),
    write("docs/releasing.md", "Run `make release`.\n"),
    run("git stash -q && make -s test && git stash pop", "Dropped"),
    run("git add src docs && git commit -m 'Print the version'", "2 files changed"),
    run("git rebase main new-logo && wc -l < assets/logo.png", "^300000$"),
    run(
        "git switch main && git merge --no-ff --no-edit new-logo && git branch -d new-logo", "Deleted branch"
    ),
    run(
        "cd vendor/tax && git switch -c low && echo '#define LOW 5' >> tax.h && git commit -am Reduce",
        "Reduce",
    ),
    run(
        "cd ../.. && git commit -am 'Add the reduced rate' && git submodule foreach git log -1 --oneline",
        "Reduce",
    ),
    run(
        "git log --format='- %s' v1.0.0.. >> CHANGELOG.md && git commit -am 'List the changes'",
        "1 file changed",
    ),
    run("make clean && make release", "Release 1.1.0"),
    run("git describe && tar tzf dist/shop-1.1.0.tar.gz", "^v1.1.0$"),
    run("git worktree add -q /tmp/old v1.0.0 && wc -l < /tmp/old/assets/logo.png", "^200000$"),
    run("git worktree remove /tmp/old && git worktree list | wc -l", "^1$"),
    run("git lfs fsck && git log -p -2 -- assets | grep -c oid", "fsck OK"),
    run("git gc -q && git fsck --no-dangling && echo sound", "sound"),
    run("make -s clean && git status --short", r"\A\?\? notes.txt\s*\Z"),
]
_AFTERWARDS = "git lfs fsck && git submodule update && make release && git describe | grep v1.2.0"

SCENARIO = Scenario(_FILES, _SET_UP, _STEPS, _AFTERWARDS)
