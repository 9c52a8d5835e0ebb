"""For `corral policy validate --strict --tools MODULE`."""

import importlib
import os
import runpy
import sys

from corral.agents.python import functions
from corral.base.errors import CorralError
from corral.model.policy import Policy


def tool_problems(module: str, policy: Policy) -> list[str]:
    """Import a module, by name or path, and name each tool that could do harm without a person's consent."""
    tools = _tools_of(module)
    problems = [] if tools else [f"{module} defines no @corral.tool"]
    for tool in tools:
        if tool.risk is None:
            problems.append(f"the tool {tool.name} has no risk tier, so it never runs")
        decisions = tool.decisions(policy)
        if risks := [risk for risk in ("destructive", "outward") if decisions.get(risk) == "allow"]:
            verb = "may be" if callable(tool.risk) else "is"
            problems.append(
                f"the tool {tool.name} {verb} {' or '.join(risks)}, and a rule lets it run unasked"
            )
    return problems


def _tools_of(module: str) -> list[functions.Tool]:
    is_path = module.endswith(".py") or "/" in module
    tools: list[functions.Tool] = []
    token = functions.collected.set(tools)
    # Last, so that nothing in the workspace stands in for a module that corral imports.
    sys.path.append(os.path.dirname(os.path.abspath(module)) if is_path else os.getcwd())
    try:
        runpy.run_path(module) if is_path else importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise CorralError(
            f"cannot import {module}: {type(error).__name__}: {error}",
            "It is imported by corral's own Python, so install corral where the module's dependencies are.",
        ) from None
    finally:
        sys.path.pop()
        functions.collected.reset(token)
    return tools
