"""What the runner tells the guard."""

from collections.abc import Callable
from typing import NamedTuple

from corral.approval import HowToAsk
from corral.gate import Act, Admission
from corral.model.effects import Verdict
from corral.sandbox import Job


class Run(NamedTuple):
    """A command that has passed the gate."""

    job: Job
    act: Act
    verdict: Verdict
    admission: Admission
    how_to_ask: HowToAsk
    # Describes what a dry run of a job changes.
    preview: Callable[[Job, Verdict], str]
    # A long-lived shell or agent, each of whose commands is treated by itself.
    wrapped: bool
