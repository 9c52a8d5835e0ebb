"""`corral mcp`."""

import click

from corral.base import extras
from corral.base.errors import CorralError
from corral.cli.options import policy_options
from corral.model.policy import Options


@click.command("mcp")
@policy_options
def mcp_command(options: Options) -> None:
    """Serve tools that run and check commands, over MCP on stdio.

    Questions go to the client's own form (elicitation), or else to the queue.
    """
    try:
        from corral.agents import mcp_server
    except ImportError as error:
        raise CorralError(f"`corral mcp` needs the MCP SDK: {error}", extras.install_hint("mcp")) from None
    mcp_server.serve(options)
