"""Tools for LangGraph, which ask through `interrupt()`."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from corral.agents.python import functions
from corral.approval import Answer, Question, wording
from corral.base import extras
from corral.base.errors import Refused

try:
    from langchain_core.tools import BaseTool, StructuredTool, ToolException, create_schema_from_function
    from langgraph.prebuilt import ToolRuntime
    from langgraph.types import interrupt
except ImportError as error:
    raise ImportError(f"LangGraph is missing or too old. {extras.install_hint('langgraph')}") from error

_CHANNEL = "langgraph"


def langgraph_tools(decorated: Iterable[Callable[..., Any]]) -> list[BaseTool]:
    """LangGraph tools for those `@corral.tool` functions that may be offered.

    A question interrupts the graph before the function runs; `Command(resume=True)` approves.
    A refusal becomes the tool's message to the model.
    """
    return [_tool(function) for function in functions.offered(decorated)]


def _tool(function: Callable[..., Any]) -> BaseTool:
    def call(runtime: ToolRuntime, **arguments: Any) -> Any:
        with _asking(runtime):
            return function(**arguments)

    async def call_async(runtime: ToolRuntime, **arguments: Any) -> Any:
        with _asking(runtime):
            return await function(**arguments)

    name = function.corral_tool.name  # type: ignore[attr-defined]
    is_async = inspect.iscoroutinefunction(function)
    return StructuredTool(
        name=name,
        description=inspect.getdoc(function) or name,
        args_schema=create_schema_from_function(name, function),
        func=None if is_async else call,
        coroutine=call_async if is_async else None,
        handle_tool_error=True,
    )


@contextmanager
def _asking(runtime: ToolRuntime) -> Iterator[None]:
    def ask(question: Question) -> Answer | None:
        # Without a checkpointer nothing could resume, so the terminal or the queue asks instead.
        if "thread_id" not in runtime.config.get("configurable", {}):
            return None
        if _shares_its_step(runtime):
            return Answer(
                False, channel=_CHANNEL, reason="it came with other calls; make this call by itself"
            )
        reply = interrupt(
            {"question": wording.summary(question), "command": question.command, "sha256": question.sha256}
        )
        if reply is True or (isinstance(reply, str) and reply.strip().lower() in ("y", "yes")):
            return Answer(True, "the graph's user", _CHANNEL)
        return Answer(False, "the user", _CHANNEL, reply if isinstance(reply, str) else "")

    token = functions.channel.set(ask)
    try:
        yield
    except Refused as refusal:
        raise ToolException(f"corral: {refusal}") from None
    finally:
        functions.channel.reset(token)


def _shares_its_step(runtime: ToolRuntime) -> bool:
    """Resuming repeats the whole step: calls that came with this one would run twice, or take its yes."""
    state: Any = runtime.state
    messages = state.get("messages", ()) if isinstance(state, dict) else getattr(state, "messages", state)
    batches = (getattr(message, "tool_calls", ()) for message in reversed(messages or ()))
    calls = next(
        (batch for batch in batches if any(call["id"] == runtime.tool_call_id for call in batch)), ()
    )
    sent_alone = "__pregel_push" in runtime.config.get("metadata", {}).get("langgraph_triggers", ())
    return len(calls) > 1 and not sent_alone
