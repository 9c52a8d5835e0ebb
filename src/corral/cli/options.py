"""corral's table of flags, as click options."""

import functools
from collections.abc import Callable
from typing import Any

import click

from corral.agents.clients import HOOKS
from corral.model.flags import NETWORKS, POLICY_FLAGS, Flag
from corral.model.policy import PROFILES, Options

_CHOICES = {"--profile": PROFILES, "--network": NETWORKS, "--agent": tuple(HOOKS)}


def with_flags(flags: dict[str, Flag]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for name, flag in reversed(flags.items()):
            kind: Any = None
            if name in _CHOICES:
                kind = click.Choice(_CHOICES[name])
            elif flag.value in ("FILE", "DIR", "PATH"):
                kind = click.Path(readable=False)
            option = click.option(
                name,
                help=flag.help,
                is_flag=not flag.value,
                metavar=flag.value or None,
                multiple=flag.repeats,
                type=kind,
            )
            command = option(command)
        return command

    return decorate


def policy_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags that choose a policy, and pass them on as `options`."""

    @functools.wraps(command)
    def gathered(*args: Any, **values: Any) -> Any:
        options = Options(**{name: values.pop(name) for name in Options._fields})
        return command(*args, options=options, **values)

    return with_flags(POLICY_FLAGS)(gathered)
