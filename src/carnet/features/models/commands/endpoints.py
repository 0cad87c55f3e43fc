"""Commands for endpoints."""

import click

from carnet.cli.command import Call, command, group
from carnet.cli.terminal import say, styled, table
from carnet.features.models import endpoints as operations
from carnet.features.models.commands.shared import state_of
from carnet.features.models.endpoints import Readiness


@command("list")
def list_endpoints(call: Call) -> None:
    """List the servers that were started, named or found, and whether each is ready or busy."""

    def as_text(found: list[Readiness]) -> str:
        if not found:
            say("No server is running or named. Use `carnet models start`, or `carnet endpoints add NAME URL`.")
        return table([_row(state) for state in found])

    call.present(operations.list_endpoints(call.notebook, busy=True), as_text)


@command()
@click.argument("name")
@click.argument("url")
@click.option("--key-env", metavar="NAME", help="The environment variable that holds its key.")
def add(call: Call, name: str, url: str, key_env: str | None) -> None:
    """Remember a server, to run on it with `carnet run --url NAME`."""
    call.present(operations.add(call.notebook, name, url, key_env=key_env), lambda state: table([_row(state)]))


@command()
@click.argument("name")
def remove(call: Call, name: str) -> None:
    """Forget a named server."""
    call.present(operations.remove(call.notebook, name), lambda _: styled(f"Removed {name}."))


endpoints = group("endpoints", "List model servers, and name your own.", list_endpoints, add, remove)


def _row(state: Readiness) -> list[str]:
    return [
        styled(state.name, "bold"),
        styled(state.url),
        styled(state.server or ""),
        state_of("ready" if state.ready else "not ready"),
        {True: styled("busy", "yellow"), False: styled("idle", "dim"), None: ""}[state.busy],
        styled(state.reason or ", ".join(state.models)),
    ]
