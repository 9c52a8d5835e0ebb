"""Print the names that the installed corral offers, one a line. It runs under every released version."""

import inspect
import re
from importlib.resources import files

import click

import corral
from corral.cli.app import corral as root


def commands(command, path):
    yield path
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            for flag in parameter.opts:
                yield f"{path} {flag}" + ("" if parameter.is_flag else " VALUE")
                yield from (f"{path} {flag} {choice}" for choice in getattr(parameter.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def python_names():
    for name in dir(corral):
        value = getattr(corral, name)
        if name.startswith("_") or not getattr(value, "__module__", "").startswith("corral."):
            continue
        yield f"corral.{name}"
        if inspect.isclass(value):
            yield from (f"corral.{name}.{member}" for member in vars(value) if not member.startswith("_"))
            yield from (
                f"corral.{name}[{at}] {field}" for at, field in enumerate(getattr(value, "_fields", ()))
            )
            continue
        for at, parameter in enumerate(inspect.signature(value).parameters.values()):
            yield f"corral.{name}({parameter.name})"
            if parameter.kind != parameter.KEYWORD_ONLY:
                yield f"corral.{name}({parameter.name}) is argument {at}"
            if parameter.default is not parameter.empty:
                yield f"corral.{name}({parameter.name}) is optional"


def rule_ids():
    for path in (files("corral") / "rules/catalogue").iterdir():
        yield from (f"rule {found}" for found in re.findall(r"\bid: ([\w.-]+)", path.read_text()))


if __name__ == "__main__":
    print(*commands(root, "corral"), *python_names(), *rule_ids(), sep="\n")
