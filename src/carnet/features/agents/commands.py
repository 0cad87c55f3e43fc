"""The command that an agent's host starts."""

from carnet.cli.command import Call, command


@command()
def mcp(call: Call) -> None:
    """Serve the notebook to an agent, over MCP on standard input and output.

    `carnet connect` sets a host up to start it.
    """
    from carnet.features.agents.mcp_server import serve

    serve(call.notebook, call.named_study)
