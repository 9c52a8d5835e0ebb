"""A step's journal. What could be lost is written before the syscall that loses it.

The first line is {"format", "id", "command", "workspace", "began", "started", "conversation"}, with
"background", "tool", "pinned" or "undoes" where they apply. Each later line has a "type", and a time
"t" by which the lines of steps that ran together are put in order. A "state" is a `State`, or null.

    before     the "state" of "path" before a change, "how" it changes, and the "tier" of its content
    after      its "state" once the change is over. A tool's is foreseen, and may be one of the "others"
    again      it changes once more, so its last "after" no longer holds
    moving     a rename from "path" to "to" is about to be tried. It counts only if corral was then killed
    moved      the rename has succeeded. It may be an "exchange", and "loses" if undo is to reverse it
    intended   a tool is to make such a rename. Later steps, or the disk, tell whether it did
    revived    the file that a rename took from "path", or replaced there, is that path's again
    tree       the content of the folder "path" went into the entry's "file" by one rename
    git-start  the "file" that holds a repository's state before git changed it, until the next line
    git        the refs, stashes and staged files that changed in one repository
    outward    something that the step did and no rewind can take back, in "words"
    unasked    a loss that passed without a question because a rewind can take it back, in "words"
"""

from collections.abc import Iterator

from corral.base.errors import CorralError
from corral.timeline.trash import lines
from corral.timeline.trash.layout import Entry
from corral.timeline.trash.lines import Record

FORMAT = 2


def records(entry: Entry) -> Iterator[Record]:
    """Every whole line after the first. A crash may have cut the last, whose syscall then never ran."""
    try:
        with open(f"{entry.folder}/journal", "rb") as file:
            if (lines.decode(file.readline()) or {}).get("format", FORMAT) > FORMAT:
                raise CorralError(f"{entry.id} was put in the trash by a newer corral", "Upgrade corral.")
            for line in file:
                if (record := lines.decode(line)) or line.endswith(b"\n"):
                    yield record or {"type": "damaged"}
    except FileNotFoundError:
        return


def summary(entry: Entry) -> Record | None:
    """What a finished step "changed" and whether it "lost" anything, for lists that open no journal."""
    return lines.first_of(f"{entry.folder}/summary")
