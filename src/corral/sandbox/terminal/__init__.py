"""The pty between a command and the user's terminal, and how a question interrupts it."""
