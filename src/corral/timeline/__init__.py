"""What each step changed, and taking it back. Everything here derives from change sets.

state, changeset      what a path held before and after, and where it went
recorder, git_watch   write a step while its command runs; `tools` does so for an agent's file tool
trash/                the steps on disk: journals, kept content, eviction
history               lists steps, and composes a range of them
plan, restore         what taking a range back means for each path, and doing it
rewind, review        undo and rewind on the record; the timeline and its diffs
dry_run/              the changes that a command would make
"""
