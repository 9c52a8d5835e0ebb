"""The commands that faults interrupt."""

from typing import NamedTuple

from tests.faults.stage import MARK


class Scene(NamedTuple):
    script: str
    # Whether the policy lets it destroy things unasked, as a person's yes would.
    lenient: bool = False
    # Whether corral must stop it, so that nothing may change.
    stopped: bool = False
    flags: tuple[str, ...] = ()

    def args(self, stage):
        return (*(stage.lenient if self.lenient else ()), *self.flags, "-c", self.script)


EDITS = Scene("sh edit.sh")
REFUSED = Scene(f"echo >> {MARK}; rm -rf keep", stopped=True)
REFUSED_BY_GUARD = Scene("perl tidy.pl", stopped=True)
DELETIONS = Scene("perl tidy.pl; mv notes.txt src/app.py; rm -rf data", lenient=True)
GIT = Scene("git branch -qD feature; git stash drop -q; git reset -q --hard HEAD~", lenient=True)
# Only a rewind takes all of this back.
REFACTORING = Scene(
    "sh edit.sh; mkdir new; mv keep new/kept; mv docs keep; echo x > new/x; git add -A; git commit -qm Moved;"
    " git switch -qc next; rm -r data",
    lenient=True,
)
DRY_RUN = Scene("perl tidy.pl; sh edit.sh", stopped=True, flags=("--dry-run",))
# These two end only when corral ends them.
ENDLESS = Scene("sleep 600 & sh edit.sh; perl tidy.pl; wait", lenient=True)
BACKGROUND = Scene("(sh edit.sh; perl tidy.pl; sleep 600) >/dev/null 2>&1 &", lenient=True)
