"""The command that a host's hooks run."""

import sys

import click

from carnet.cli.command import Call, command


@command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.argument("host", default="")
def hook(call: Call, host: str) -> None:
    """Take one of a host's hook events from standard input.

    `carnet connect` sets this up. Whatever goes wrong, it prints one JSON object and exits 0.
    """
    from carnet.features.hosts.hooks.events import answer

    click.echo(answer(host, sys.stdin.buffer))
