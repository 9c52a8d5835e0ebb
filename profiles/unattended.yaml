# For an agent that works while nobody watches: what `corral rewind` can take back passes, and is
# listed for review. The rest still asks, but never waits for a terminal.
extends: default
destructive_verbs: unless_undoable
approval:
  terminal: false
