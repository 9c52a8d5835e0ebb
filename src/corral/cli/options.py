"""The run's options, for click."""

import functools
from collections.abc import Callable
from typing import Any

import click

from corral.cli.flags import NETWORKS, POLICY_FLAGS, Flag
from corral.model.policy import PROFILES, Options

_TYPES: dict[str, Any] = {
    "--profile": click.Choice(PROFILES),
    "--policy": click.Path(readable=False),
    "--workspace": click.Path(readable=False),
    "--allow": click.Path(readable=False),
    "--deny": click.Path(readable=False),
    "--network": click.Choice(NETWORKS),
}


def with_flags(flags: dict[str, Flag]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for name, flag in reversed(flags.items()):
            shape: dict[str, Any] = {"is_flag": True}
            if flag.value:
                shape = {"metavar": flag.value, "multiple": flag.repeats, "type": _TYPES.get(name)}
            command = click.option(name, help=flag.help, **shape)(command)
        return command

    return decorate


def policy_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags that choose a policy, and pass them on as `options`."""

    @functools.wraps(command)
    def gathered(*args: Any, **values: Any) -> Any:
        options = Options(**{name: values.pop(name) for name in Options._fields})
        return command(*args, options=options, **values)

    return with_flags(POLICY_FLAGS)(gathered)
