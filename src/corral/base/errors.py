"""Failures that a person or an agent reads. Each owns its exit code."""

TIMED_OUT = 124
FAILED = 125
REFUSED = 126
NOT_FOUND = 127


class CorralError(Exception):
    """corral cannot do its job, so nothing runs. `hint` is the way out."""

    exit_code = FAILED

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    @property
    def summary(self) -> str:
        """The cause in one line, for the log."""
        return self.message.partition("\n")[0]

    def __str__(self) -> str:
        return f"{self.message}\n  {self.hint}" if self.hint else self.message


class UsageError(CorralError):
    """The command line is wrong."""


class PolicyError(CorralError):
    """A policy cannot be read. The message starts with its file and line."""


class Refused(CorralError):
    """The policy or a person said no. The message is written for the agent."""

    exit_code = REFUSED
    # The cause by itself, where the message says more.
    why = ""

    @property
    def summary(self) -> str:
        return self.why or super().summary
