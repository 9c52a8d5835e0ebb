"""What each step changed, and taking it back. Everything here derives from change sets.

state, changeset, changes   what a path held before and after, where it went, and the sum of that
recording/                  writes a step while its command runs; `tools` does so for an agent's file tool
trash/                      the steps on disk: journals, kept content, eviction
history, completion         lists steps, composes a range of them, and fills in what no journal says
diffs, review               shows them
rewinding/                  plans what taking a range back means for each path, and does it
dry_run/                    the changes that a command would make
"""
