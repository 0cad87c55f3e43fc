"""The command that prints a retained file."""

import shutil
import sys

import click

from carnet.cli.command import Call, command
from carnet.core.files.opening import file_as_recorded


@command()
@click.argument("id")
@click.argument("path")
def cat(call: Call, id: str, path: str) -> None:
    """Print a file's bytes as a record cited or attached them."""
    file = file_as_recorded(call.notebook, id, path)
    if call.as_json:
        call.present({"path": file.label, "stored_at": str(file.path)}, str)
        return
    with file.path.open("rb") as stored:
        shutil.copyfileobj(stored, sys.stdout.buffer)
