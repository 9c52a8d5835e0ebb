"""Which process made a syscall, and as part of which command."""
