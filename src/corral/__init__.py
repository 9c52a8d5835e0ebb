"""A sandbox runner for agents that execute shell commands."""

__version__ = "0.1.0"

# Every command imports this file, so the public names load only when they are used.
_HOMES = {
    "run": "agents.api",
    "check": "agents.api",
    "Result": "agents.api",
    "tool": "agents.functions",
    "offered": "agents.functions",
    "Tier": "agents.functions",
    "langgraph_tools": "agents.graph",
    "Options": "model.policy",
    "Verdict": "model.effects",
    "Finding": "model.effects",
    "CorralError": "base.errors",
    "Refused": "base.errors",
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from corral.agents.api import Result as Result
    from corral.agents.api import check as check
    from corral.agents.api import run as run
    from corral.agents.functions import Tier as Tier
    from corral.agents.functions import offered as offered
    from corral.agents.functions import tool as tool
    from corral.agents.graph import langgraph_tools as langgraph_tools
    from corral.base.errors import CorralError as CorralError
    from corral.base.errors import Refused as Refused
    from corral.model.effects import Finding as Finding
    from corral.model.effects import Verdict as Verdict
    from corral.model.policy import Options as Options
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'corral' has no attribute {name!r}")
        return getattr(__import__(f"corral.{_HOMES[name]}", fromlist=[name]), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]
