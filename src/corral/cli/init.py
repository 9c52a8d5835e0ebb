"""`corral init`: a starter policy, or an agent's set-up."""

import click

from corral import policy
from corral.agents.setup import install
from corral.base.errors import CorralError, UsageError
from corral.base.text import printable, short_path
from corral.cli.options import policy_options
from corral.model.policy import FILE_NAME, Options
from corral.policy import workspace

_STARTER = """\
# corral's policy for this project. Every key is optional; `corral policy show` prints the result.
# What tightens counts at once. What loosens counts after `corral policy trust`.
extends: {profile}                  # default, strict, readonly or ci

scope:
  denied_paths: []                # read-only, besides .git, infra and agents' settings
  hidden_paths: []                # unreadable, besides the keys and logins in your home folder
  # allowed_paths: [., ../lib]    # writable

# network: none                   # host, none, or {{allow: [github.com]}}
# credentials: [ssh]              # or signing, gh, aws, kubectl, docker: for the commands that need them

# rules:
#   - match: {{command: "terraform destroy"}}
#     decision: deny
#     reason: Infrastructure changes go through review.
#   - match: {{command: "git push"}}
#     decision: allow             # lifts the plain push, not a forced one
#     max_per_hour: 10
"""


@click.command("init")
@click.argument("agent", required=False)
@click.option("--user", is_flag=True, help="Set the agent up for all your projects, not just this one.")
@click.option("--remove", is_flag=True, help="Take corral out of the agent's settings again.")
@policy_options
def init_command(agent: str | None, user: bool, remove: bool, options: Options) -> None:
    """Write a starter corral.yaml, or set an agent up.

    AGENT is claude, codex, gemini or copilot; for cursor, the settings are printed.
    """
    if agent:
        install.init(agent, options, user=user, remove=remove)
    elif user or remove:
        raise UsageError(
            "--user and --remove need an agent's name", "For example: corral init claude --remove"
        )
    else:
        _write_starter(options)


def _write_starter(options: Options) -> None:
    place = workspace.find(options.workspace, workspace.current_folder())
    if not place.usable:
        raise CorralError(f"{short_path(place.path)} is no workspace", "cd into a project first.")
    path = f"{place.path}/{FILE_NAME}"
    name = printable(short_path(path))
    starter = _STARTER.format(profile=f"{options.profile or policy.load(options).profile:<7}")
    try:
        with open(path, "x") as file:
            file.write(starter)
    except FileExistsError:
        click.echo(f"{name} exists already, and is left as it is.")
    else:
        click.echo(f"Wrote {name}. Try: corral check -c 'git reset --hard'")
