"""Commands for the models on this machine."""

from pathlib import Path
from typing import get_args

import click
from rich.filesize import decimal

from carnet.cli.command import Call, command, group
from carnet.cli.terminal import say, styled, table
from carnet.features.models import models as operations
from carnet.features.models.commands.shared import log_text, server_line, state_of
from carnet.features.models.models import ListedModel
from carnet.features.models.servers import Server
from carnet.features.models.suggestions import Suggestion
from carnet.features.models.weights import Format

_format = click.option(
    "--format",
    type=click.Choice(get_args(Format)),
    help="gguf for llama.cpp, mlx for mlx_lm.server. Default: by its files.",
)


@command("list")
def list_models(call: Call) -> None:
    """List the library, with sizes and what is running."""

    def as_text(found: list[ListedModel]) -> str:
        if not found:
            say(
                "The library is empty. `carnet models start` fetches a small model; `carnet models suggest` lists more."
            )
        return table([_row(model) for model in found])

    call.present(operations.list_models(call.notebook), as_text)


@command()
def suggest(call: Call) -> None:
    """Suggest models that fit this machine's free memory."""

    def as_text(found: list[Suggestion]) -> str:
        rows = [[styled(m.name), decimal(m.size), "thinks" if m.thinks else "", styled(m.note, "dim")] for m in found]
        return table(rows)

    call.present(operations.suggest(call.notebook), as_text)


@command()
@click.argument("name")
@_format
def download(call: Call, name: str, format: Format | None) -> None:
    """Download a model from the Hugging Face hub.

    NAME is OWNER/REPOSITORY, then if need be :QUANTISATION and @REVISION. Run it again to resume.
    """
    call.present(operations.download(call.notebook, name, format=format, watch=call.watch), _line)


@command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--name", help="Default: the file's or folder's.")
@_format
def add(call: Call, path: Path, name: str | None, format: Format | None) -> None:
    """Add a GGUF file or a model's folder. It stays where it is."""
    call.present(operations.add(call.notebook, path, name=name, format=format, watch=call.watch), _line)


@command()
@click.argument("name")
def remove(call: Call, name: str) -> None:
    """Take a model out of the library, and delete what Carnet downloaded."""
    call.present(operations.remove(call.notebook, name), lambda model: styled(f"Removed {model.name}."))


@command()
@click.argument("name")
@click.argument("tokens", type=int)
def context(call: Call, name: str, tokens: int) -> None:
    """Set a model's context size, from its next start on."""
    call.present(operations.set_context(call.notebook, name, tokens), _line)


@command()
@click.argument("name", required=False)
@click.option("--context", type=int, metavar="TOKENS", help="The context size, for this start only.")
@click.option("--port", type=int, default=0, help="Default: a free one.")
def start(call: Call, name: str | None, context: int | None, port: int) -> None:
    """Serve a model, on loopback and behind a key.

    NAME is in the library, or on the hub to be downloaded. Default: the small chat model.
    """
    call.present(operations.start(call.notebook, name, context=context, port=port, watch=call.watch), server_line)


@command()
@click.argument("name", required=False)
def stop(call: Call, name: str | None) -> None:
    """Stop a model, or all of them. Nothing is erased."""

    def as_text(stopped: list[Server]) -> str:
        return "\n".join(styled(f"Stopped {server.name}.") for server in stopped) or "No model was running."

    call.present(operations.stop(call.notebook, name), as_text)


@command()
@click.argument("name", required=False)
def log(call: Call, name: str | None) -> None:
    """Show the log of a model's last start."""
    call.present(operations.log(call.notebook, name), log_text)


models = group(
    "models",
    "List, download, start and stop local models.",
    list_models,
    suggest,
    download,
    add,
    remove,
    context,
    start,
    stop,
    log,
)


def _line(model: ListedModel) -> str:
    return table([_row(model)])


def _row(model: ListedModel) -> list[str]:
    if model.missing:
        fit = styled("files missing", "red")
    else:
        fit = styled("fits", "dim") if model.fits else styled(f"needs {decimal(model.memory_needed)} free", "yellow")
    return [
        styled(model.name, "bold"),
        decimal(model.size),
        styled(f"{model.format.upper()} {model.quantisation or ''}".strip()),
        f"context {model.context:,}" if model.context else "",
        fit,
        state_of(model.server.state) if model.server else "",
    ]
