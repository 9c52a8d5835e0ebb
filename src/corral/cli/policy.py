"""`corral policy show | validate | trust`."""

import json
import os

import click
import yaml

from corral import policy
from corral.approval import notify
from corral.base.errors import CorralError, PolicyError
from corral.base.text import count, printable, say, short_path
from corral.cli.lasting import allow_command, suggest_command
from corral.cli.options import policy_options
from corral.model.policy import FILE_NAME, Options
from corral.policy import export, lasting, layer, lint, trust, workspace
from corral.policy.paths import OWN


@click.group("policy", commands=[allow_command, suggest_command])
def policy_command() -> None:
    """Show, check or trust the policy, or add lasting rules to it."""


@policy_command.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of YAML.")
@policy_options
def show(as_json: bool, options: Options) -> None:
    """Print the policy that applies here, with all layers merged."""
    loaded = policy.load(options)
    for warning in loaded.warnings:
        say(warning)
    document = export.as_document(loaded)
    if as_json:
        about = {"workspace": loaded.workspace, "layers": loaded.sources, "sha256": loaded.sha256}
        click.echo(json.dumps(about | document))
        return
    own = [
        short_path(rule.pattern) for rule in loaded.scope.denied + loaded.scope.hidden if rule.origin == OWN
    ]
    click.echo(printable(f"# workspace: {short_path(loaded.workspace)}"))
    click.echo(printable(f"# layers: {', '.join(loaded.sources)}"))
    click.echo(printable(f"# always out of reach: {', '.join(own)}"))
    for rule in lasting.of(loaded.workspace):
        click.echo(printable(f"# lasting rule {rule.id}: {lasting.obstacle(rule, loaded) or rule.words}"))
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100)
    click.echo(printable(text, keep_lines=True), nl=False)


@policy_command.command()
@click.option(
    "--strict", is_flag=True, help="Fail on warnings too, such as a risky tool that needs no consent."
)
@click.option(
    "--tools",
    multiple=True,
    metavar="MODULE",
    help="Import a module or file, and check its @corral.tool functions.",
)
@policy_options
@click.argument("file", required=False, type=click.Path(readable=False))
def validate(strict: bool, tools: tuple[str, ...], file: str | None, options: Options) -> None:
    """Check every layer, and FILE if given. A broken policy exits 125."""
    loaded = policy.load(options._replace(policy=file or options.policy))
    doubts = lint.doubts(loaded)
    # Read as if trusted too: trusting the file must bring no surprise.
    own = f"{loaded.workspace}/{FILE_NAME}"
    if not (file or options.policy) and os.path.exists(own):
        doubts = [*loaded.warnings, *lint.doubts(policy.load(options._replace(policy=own)))]
    notify.notifiers(loaded)
    for module in tools:
        from corral.agents.python.validate import tool_problems

        doubts += tool_problems(module, loaded)
    doubts = list(dict.fromkeys(doubts))
    for doubt in doubts:
        say(f"warning: {doubt}")
    if strict and doubts:
        raise PolicyError(f"--strict does not accept {count(len(doubts), 'warning')}")
    click.echo(printable(f"The policy is valid: {', '.join(loaded.sources)}"))


@policy_command.command("trust")
@policy_options
def trust_command(options: Options) -> None:
    """Let the workspace's corral.yaml loosen the policy too, until an edit loosens it further."""
    place = workspace.find(options.workspace, workspace.current_folder())
    own = layer.read("workspace", f"{place.path}/{FILE_NAME}")
    if own is None:
        raise CorralError(f"there is no {FILE_NAME} in {short_path(place.path)}", "`corral init` writes one.")
    before = export.as_document(policy.load(options))
    trust.trust(own)
    click.echo(printable(f"Trusted {own.name} as it is now."))
    for line in _differences(before, export.as_document(policy.load(options))):
        click.echo(printable(f"  now in force: {line}"))


def _differences(before: dict[str, object], after: dict[str, object], prefix: str = "") -> list[str]:
    lines = []
    for key, new in after.items():
        old = before.get(key)
        if isinstance(new, dict) and isinstance(old, dict):
            lines += _differences(old, new, f"{prefix}{key}.")
        elif isinstance(new, list) and isinstance(old, list):
            lines += [f"{prefix}{key} has {json.dumps(item)}" for item in new if item not in old]
            lines += [f"{prefix}{key} no longer has {json.dumps(item)}" for item in old if item not in new]
        elif new != old:
            lines.append(f"{prefix}{key} is {json.dumps(new)}")
    return lines
