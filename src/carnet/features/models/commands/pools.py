"""Commands for pools."""

from typing import Any

import click

from carnet.cli.command import Call, command, given, group
from carnet.cli.terminal import say, styled, table
from carnet.features.models import pools as operations
from carnet.features.models.commands.shared import log_text, state_of
from carnet.features.models.pools import ListedPool


@command("list")
def list_pools(call: Call) -> None:
    """List the pools, with each worker's state."""

    def as_text(found: list[ListedPool]) -> str:
        if not found:
            say("There is no pool yet. See `carnet pools create --help`.")
        return "\n\n".join(map(_in_full, found))

    call.present(operations.list_pools(call.notebook), as_text)


@command()
@click.argument("name")
@click.option("--model", required=True, help="A GGUF model in the library.")
@click.option(
    "--worker", "workers", metavar="HOST", multiple=True, required=True, help="`local` or an SSH host. Repeat for more."
)
@click.option("--context", type=int, metavar="TOKENS", help="Default: the model's.")
@click.option("--worker-program", metavar="PATH", help="ggml-rpc-server on the SSH hosts, if it is not on their PATH.")
def create(call: Call, /, **options: Any) -> None:
    """Define a pool: one model, spread over several workers."""
    call.present(operations.create(call.notebook, **given(options)), _in_full)


@command()
@click.argument("name")
def start(call: Call, name: str) -> None:
    """Start a pool. Run on it with `carnet run --url NAME`."""
    call.present(operations.start(call.notebook, name, watch=call.watch), _in_full)


@command()
@click.argument("name")
def stop(call: Call, name: str) -> None:
    """Stop a pool and all its workers."""
    call.present(operations.stop(call.notebook, name), _in_full)


@command()
@click.argument("name")
def remove(call: Call, name: str) -> None:
    """Stop a pool and forget it."""
    call.present(operations.remove(call.notebook, name), lambda pool: styled(f"Removed {pool.name}."))


@command()
@click.argument("name")
def log(call: Call, name: str) -> None:
    """Show the logs of a pool's workers and coordinator."""
    call.present(operations.log(call.notebook, name), log_text)


pools = group("pools", "Spread one model over several workers.", list_pools, create, start, stop, remove, log)


def _in_full(pool: ListedPool) -> str:
    server = pool.server
    heading = [styled(pool.name, "bold"), styled(pool.model), state_of(server.state if server else "stopped")]
    workers = [[f"  worker {n}", styled(each.host), state_of(each.state)] for n, each in enumerate(pool.workers, 1)]
    reason = styled(server.reason, "red") if server and server.state == "failed" else ""
    return "\n".join(filter(None, ["  ".join(heading), table(workers), reason]))
