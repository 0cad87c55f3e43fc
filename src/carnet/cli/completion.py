"""Shell completion: click's, which here also knows paths, records and studies."""

from contextlib import suppress

import click
from click.shell_completion import CompletionItem, get_completion_class

from carnet.base.errors import CarnetError
from carnet.cli.command import Call, command
from carnet.cli.terminal import inert
from carnet.core.items import title_of
from carnet.core.notebook import Notebook
from carnet.store.record import STUDY
from carnet.store.selection import Selection

_OFFERED = 30
_PATHS = {"PATH", "PATHS", "FILE", "FOLDER", "CASES", "FILE|ID"}
_IDS = {"ID", "IDS", "HYPOTHESIS", "PROPOSAL", "REVISION", "STUDY"}


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(call: Call, shell: str) -> None:
    """Print the script that completes commands, paths and ids.

    \b
    bash  carnet completion bash >> ~/.bashrc
    zsh   carnet completion zsh >> ~/.zshrc
    fish  carnet completion fish > ~/.config/fish/completions/carnet.fish
    """
    completer = get_completion_class(shell)
    assert completer
    root = click.get_current_context().find_root().command
    call.present({"script": completer(root, {}, "carnet", "_CARNET_COMPLETE").source()}, lambda made: made["script"])


class _Id(click.types.StringParamType):
    name = "id"

    def __init__(self, kinds: list[str]) -> None:
        self._kinds = kinds

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        """The newest records, until something is typed."""
        with suppress(CarnetError):
            index = Notebook.open().store.index
            if incomplete and not self._kinds:
                records = list(index.records(index.ids_starting(incomplete.lower(), _OFFERED)).values())
            else:
                records = index.select(Selection(kinds=self._kinds), None if incomplete else _OFFERED)
            # The script for fish cuts a title at its first comma.
            return [
                CompletionItem(record.id, help=" ".join(inert(title_of(record)).replace(",", "").split())[:80])
                for record in records
                if record.id.startswith(incomplete.lower())
            ]
        return []


def with_completions(made: click.Command) -> click.Command:
    """Say what each text stands for. Only while completing, since a command takes a mistyped id to explain it."""
    for parameter in made.params:
        name = parameter.name if isinstance(parameter, click.Argument) else None
        stands_for = (parameter.metavar or name or "").strip("[].").upper()
        if stands_for in _PATHS or parameter.name == "words":
            parameter.type = click.Path()
        elif stands_for in _IDS:
            is_study = parameter.name in ("study", "within") or made.name == "use"
            parameter.type = _Id([STUDY] if is_study else ["hypothesis"] if stands_for == "HYPOTHESIS" else [])
    for inner in getattr(made, "commands", {}).values():
        with_completions(inner)
    return made
