"""Stops a syscall, reads its arguments and answers it."""
