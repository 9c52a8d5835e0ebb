"""`@corral.tool`: any Python function behind the policy, the approval path and the log."""

import asyncio
import functools
import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple, ParamSpec, TypeVar

from corral import gate, judge, policy
from corral.agents.hook.tools import describe
from corral.agents.python import api
from corral.approval import Channel, HowToAsk
from corral.base.errors import CorralError, UsageError
from corral.model.effects import RISKS, Effect, Risk, Verdict
from corral.model.policy import Options, Policy
from corral.shell import agent_scripts

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

Tier = Risk | Literal["forbidden"]

_TIERS = (*RISKS, "forbidden")
_REASONS = {
    "read": "only reads",
    "reversible": "makes a change that can be undone",
    "destructive": "can destroy something",
    "outward": "acts on the outside world",
}
# Classes of the arguments that frameworks pass in for their own use. They are no part of an approval.
_INJECTED = (
    *("mcp.server.mcpserver.Context", "mcp.server.fastmcp.Context", "fastmcp.Context"),
    *("langgraph.prebuilt.ToolRuntime", "langchain.tools.ToolRuntime"),
)
_MCP_ERRORS = ("mcp.server.mcpserver.exceptions.ToolError", "fastmcp.exceptions.ToolError")
_NO_OPTIONS = Options()

# A framework's own way to ask, for the calls that it makes.
channel: ContextVar[Channel | None] = ContextVar("corral_channel", default=None)
# Set while `corral policy validate` imports a module, to find tools that other decorators hide.
collected: ContextVar[list["Tool"] | None] = ContextVar("corral_collected", default=None)


class Tool(NamedTuple):
    name: str
    risk: Tier | Callable[..., Tier] | None
    # The lowest risk that a third party's annotations allow.
    floor: Risk
    options: Options

    def verdict(self, tier: object, text: str, loaded: Policy) -> Verdict:
        rule = f"function.{self.name}"
        if tier in RISKS:
            risk = RISKS[max(RISKS.index(tier), RISKS.index(self.floor))]
            effect = Effect(rule, "call", risk, (), f"{self.name} {_REASONS[risk]}", tool=self.name)
        else:
            reason = f"{self.name} " + ("is forbidden" if tier == "forbidden" else "has no risk tier")
            effect = Effect(rule, "call", "destructive", (), reason, decision="deny", tool=self.name)
        return judge.effects([effect], text, loaded, sandboxed=False)

    def decisions(self, loaded: Policy) -> dict[Risk, str]:
        """The policy's decision for each risk that a call can have."""
        tiers: Iterable[Any] = RISKS if callable(self.risk) else [self.risk]
        verdicts = (self.verdict(tier, self.name, loaded) for tier in tiers)
        return {verdict.effects[0].risk: verdict.decision for verdict in verdicts}


def tool(
    risk: Tier | Callable[..., Tier] | None = None,
    *,
    name: str | None = None,
    annotations: object = None,
    options: Options = _NO_OPTIONS,
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Put a function, sync or async, behind the policy. A call that is refused raises `Refused`.

    risk         a tier, or a function that gives one from the same arguments; with none, nothing runs
    annotations  a third party's MCP annotations, which can raise the risk and never lower it
    """
    if not (risk is None or risk in _TIERS or callable(risk)):
        raise UsageError(f"{risk!r} is no risk tier", f"The tiers are {', '.join(_TIERS)}.")

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        if not callable(function):
            raise UsageError("a tool with no risk tier does not run", 'Write @corral.tool(risk="...").')
        if not (title := name or getattr(function, "__name__", "")):
            raise UsageError(f"{function!r} has no name for a policy to match", 'Give it one: name="...".')
        spec = Tool(title, risk, _floor(annotations), api.checked(options))
        gated = functools.wraps(function)(_gated(spec, function))
        gated.corral_tool = spec  # type: ignore[attr-defined]
        if (found := collected.get()) is not None:
            found.append(spec)
        return gated

    return decorate


def spec_of(function: object) -> Tool | None:
    spec = getattr(function, "corral_tool", None)
    return spec if isinstance(spec, Tool) else None


def offered(functions: Iterable[T]) -> list[T]:
    """Those to show a model: all but the forbidden, those with no tier and those that the policy denies."""
    specs = ((function, spec_of(function)) for function in functions)
    return [
        f for f, spec in specs if spec and set(spec.decisions(policy.load(spec.options)).values()) != {"deny"}
    ]


def _floor(annotations: object) -> Risk:
    def hint(camel: str, snake: str) -> object:
        fields = annotations if isinstance(annotations, Mapping) else getattr(annotations, "__dict__", {})
        return fields.get(camel, fields.get(snake))

    read_only = hint("readOnlyHint", "read_only_hint")
    if hint("openWorldHint", "open_world_hint") and not read_only:
        return "outward"
    if hint("destructiveHint", "destructive_hint"):
        return "destructive"
    return "reversible" if read_only is False else "read"


def _gated(spec: Tool, function: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(function)

    def admit(
        args: Any, kwargs: Any, cancelled: Callable[[], bool] | None = None
    ) -> tuple[gate.Admission, Policy]:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        tier = spec.risk(*bound.args, **bound.kwargs) if callable(spec.risk) else spec.risk
        injected = _imported_classes(_INJECTED)
        shown = {key: value for key, value in bound.arguments.items() if not isinstance(value, injected)}
        try:
            return _admit(spec, tier, shown, cancelled)
        except CorralError as error:
            raise _readable_over_mcp(error) from None

    def call(*args: Any, **kwargs: Any) -> Any:
        with _recorded(*admit(args, kwargs)):
            return function(*args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        given_up = threading.Event()
        try:
            admitted = await asyncio.to_thread(admit, args, kwargs, given_up.is_set)
        finally:
            given_up.set()
        with _recorded(*admitted):
            return await function(*args, **kwargs)

    return call_async if inspect.iscoroutinefunction(function) else call


def _admit(
    spec: Tool, tier: object, arguments: dict[str, Any], cancelled: Callable[[], bool] | None
) -> tuple[gate.Admission, Policy]:
    loaded = policy.load(spec.options)
    text = describe(spec.name, _plain(arguments))
    reason = arguments.get("reason")
    conversation = agent_scripts.conversation_in(os.environ)
    act = gate.Act(text, os.getcwd(), "tool", reason if isinstance(reason, str) else "", conversation)
    # Under an MCP client, stdin is a pipe and the terminal is the client's.
    verdict = functools.partial(spec.verdict, tier, text, loaded)
    how = HowToAsk(terminal=os.isatty(0), ask=channel.get())
    if cancelled:
        how = how._replace(cancelled=cancelled)
    return gate.admit(act, verdict(), loaded, how, judge_again=verdict), loaded


def _plain(value: object) -> object:
    """An argument as JSON. An approval is bound to it, so different values must look different."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else repr(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    return repr(value)


@contextmanager
def _recorded(admission: gate.Admission, loaded: Policy) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        gate.finish(admission, loaded, 1, error=type(error).__name__)
        raise
    gate.finish(admission, loaded, 0)


def _imported_classes(names: Iterable[str]) -> tuple[type, ...]:
    """Those of these classes that the program has imported."""
    parts = (name.rpartition(".") for name in names)
    return tuple(filter(None, (getattr(sys.modules.get(module), name, None) for module, _, name in parts)))


def _readable_over_mcp(error: CorralError) -> CorralError:
    """An MCP server shows the model the text of its own ToolError, and of no other exception."""
    bases = _imported_classes(_MCP_ERRORS)
    if not bases:
        return error
    readable: CorralError = type(type(error).__name__, (type(error), *bases), {})(error.message, error.hint)
    return readable
