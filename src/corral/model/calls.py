"""A tool call made inside the sandbox, as it travels to the outer gate."""

import json
from typing import NamedTuple

from corral.model.effects import RISKS, Effect, Risk

MAX_BYTES = 4_000_000


class ToolCall(NamedTuple):
    """Any command can send one, so it can describe a call and no other effect."""

    tool: str
    # The call with its arguments, as a person is shown it.
    text: str
    risk: Risk
    # The built-in rule, and what it says that the tool does.
    rule: str
    does: str
    # The caller's own words on why.
    reason: str
    conversation: str
    # A short name for its step in the timeline, such as "Edit src/app.py".
    title: str = ""

    @property
    def effect(self) -> Effect:
        return Effect(self.rule, "call", self.risk, (), self.does, tool=self.tool)

    def encode(self) -> bytes:
        return json.dumps(self._asdict()).encode()

    @classmethod
    def decode(cls, data: bytes) -> "ToolCall":
        """Raises ValueError for anything but a well-formed call."""
        try:
            call = cls(**json.loads(data))
        except (TypeError, RecursionError) as error:
            raise ValueError(error) from None
        if not all(isinstance(field, str) for field in call) or call.risk not in RISKS:
            raise ValueError("a field has the wrong type")
        if call.rule not in ("tool.call", f"function.{call.tool}"):
            raise ValueError(f"{call.rule} is no rule on calls")
        return call
