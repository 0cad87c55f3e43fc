"""Commands for cited files: how they moved, where they live, and what their copies take up."""

import click

from carnet.base.settings import load_settings
from carnet.cli.command import Call, command, group
from carnet.cli.present import one_line, short
from carnet.cli.reviews import decide, yes_option
from carnet.cli.terminal import inert, say, styled, table
from carnet.core.files import cited_diff, pruning
from carnet.core.files import roots as data_roots
from carnet.core.files.pruning import Usage
from carnet.features.status import accepting
from carnet.views.markdown import to_text


@command()
@click.argument("id")
@click.argument("path")
def diff(call: Call, id: str, path: str) -> None:
    """Show how a file differs now from when a record cited it."""
    found = cited_diff.diff(call.notebook, id, path, watch=call.watch)
    call.present(found, lambda found: inert(to_text(found.blocks)))
    if found.form == "image":
        say("The record's page shows the two images side by side.", tone="dim")


@command()
@click.argument("id")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--reason", required=True, help="Why the record still stands.")
@yes_option
def accept(call: Call, id: str, paths: tuple[str, ...], reason: str, yes: bool) -> None:
    """Clear Needs review, by accepting the files as they are now."""
    review = accepting.accept(call.notebook, id, reason, paths=list(paths), watch=call.watch)
    call.present(decide(call, review, yes), one_line)


@command()
def usage(call: Call) -> None:
    """Show what retained bytes take up."""

    def as_text(studies: list[Usage]) -> str:
        rows = [
            [short(s.study), f"{s.size / 2**20:10,.1f} MiB", f"files: {s.files:,}", styled(s.title)] for s in studies
        ]
        copies, budget = sum(s.copies for s in studies) / 2**20, load_settings().copies_mib
        total = f"Copies of cited files take {copies:,.1f} MiB of a budget of {budget:,} MiB (the setting copies_mib)."
        return f"{table(rows) or 'Nothing is retained.'}\n{total}"

    call.present(pruning.usage(call.notebook), as_text)


@command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--over-mib", type=click.FloatRange(0), default=0.0, help="Only copies larger than this.")
@yes_option
def prune(call: Call, ids: tuple[str, ...], over_mib: float, yes: bool) -> None:
    """Remove the study's copies of cited files, or those of some records."""
    study = call.notebook.study(call.notebook.record(ids[0]).study) if ids else call.study
    call.present(decide(call, pruning.prune(study, records=ids, over_mib=over_mib, watch=call.watch), yes), one_line)


def _roots(roots: dict[str, str]) -> str:
    return table([[styled(f"@{name}", "cyan"), styled(folder)] for name, folder in roots.items()]) or "No data root."


@command("list")
def list_roots(call: Call) -> None:
    """List them."""
    call.present(data_roots.list_roots(call.notebook), _roots)


@command("add")
@click.argument("folder")
@click.option("--name", help="Default: the folder's own.")
def add_root(call: Call, folder: str, name: str | None) -> None:
    """Name a folder outside the project whose files may be cited."""
    call.present(data_roots.add_root(call.notebook, folder, name=name), _roots)


@command("remove")
@click.argument("name")
def remove_root(call: Call, name: str) -> None:
    """Forget one. Its files are untouched."""
    call.present(data_roots.remove_root(call.notebook, name.removeprefix("@")), _roots)


roots = group("roots", "Data roots: folders outside the project.", list_roots, add_root, remove_root)
