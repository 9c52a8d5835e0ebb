"""What a caller can offer for putting a question to a person."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from corral.approval.question import Channel, Further


class HowToAsk(NamedTuple):
    """With none of these, a question goes to the queue or the webhook."""

    # Whether the question may appear on the terminal, which is corral's within `screen()`.
    terminal: bool = False
    screen: Callable[[], AbstractContextManager[object]] = nullcontext
    # Describes the changes that a dry run makes.
    preview: Callable[[], str] | None = None
    # Tried before the terminal and the queue. Its yes never counts as a signature.
    ask: Channel | None = None
    # Polled while waiting.
    cancelled: Callable[[], bool] = lambda: False
    # On the monotonic clock. It can only cut the policy's timeout short.
    deadline: float | None = None
    # Whether stderr must stay empty unless the act is refused.
    quiet: bool = False
    # For the guard: measures what else a yes covers.
    further: Callable[[], Further] | None = None
    # From `handoffs.retry_key`, if the client can ask in its own dialog when the command is tried again.
    retry_key: str = ""
