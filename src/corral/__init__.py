"""A sandbox runner for agents that execute shell commands."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Every command imports this file, so the public names load only when they are used.
_HOMES = {
    "run": "agents.python.api",
    "check": "agents.python.api",
    "Result": "agents.python.api",
    "tool": "agents.python.functions",
    "offered": "agents.python.functions",
    "Tier": "agents.python.functions",
    "langgraph_tools": "agents.python.langgraph",
    "Options": "model.policy",
    "Verdict": "model.effects",
    "Finding": "model.effects",
    "CorralError": "base.errors",
    "Refused": "base.errors",
}

if TYPE_CHECKING:
    from corral.agents.python.api import Result as Result
    from corral.agents.python.api import check as check
    from corral.agents.python.api import run as run
    from corral.agents.python.functions import Tier as Tier
    from corral.agents.python.functions import offered as offered
    from corral.agents.python.functions import tool as tool
    from corral.agents.python.langgraph import langgraph_tools as langgraph_tools
    from corral.base.errors import CorralError as CorralError
    from corral.base.errors import Refused as Refused
    from corral.model.effects import Finding as Finding
    from corral.model.effects import Verdict as Verdict
    from corral.model.policy import Options as Options
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'corral' has no attribute {name!r}")
        return getattr(importlib.import_module(f"corral.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]
