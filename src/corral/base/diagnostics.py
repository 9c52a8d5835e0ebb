"""What `-v` prints. structlog takes five Python starts to import, so it loads only on demand."""

import sys
from typing import Any

_logger: Any = None


def enable() -> None:
    import structlog

    global _logger
    _logger = structlog.wrap_logger(
        structlog.PrintLogger(sys.stderr),
        processors=[
            structlog.processors.TimeStamper(fmt="%H:%M:%S.%f", utc=False),
            # repr() keeps a command's control characters off the terminal.
            structlog.dev.ConsoleRenderer(colors=False, repr_native_str=True, sort_keys=False),
        ],
    )


def note(event: str, **fields: object) -> None:
    if _logger is not None:
        _logger.msg(f"corral: {event}", **fields)
