"""The command that brings records in."""

import click

from carnet.base.wording import counted
from carnet.cli.command import Call, command
from carnet.cli.present import short
from carnet.cli.terminal import say, styled
from carnet.features.importers.importer import import_from
from carnet.features.importers.intake import Imported, ImportedStudy

_DAMAGE_LISTED = 20


@command("import")
@click.argument("path")
@click.option("--dry-run", is_flag=True, help="Only show what is there, and what would be added.")
def import_(call: Call, path: str, dry_run: bool) -> None:
    """Bring in studies from Dyno, Kady, an .eln archive or an export.

    PATH is a file, a folder or a ZIP, and is only read. Importing it again adds only what is new.
    """
    imported = import_from(call.notebook, path, dry_run=dry_run, watch=call.watch)
    call.present(imported, _found)
    for note in imported.notes:
        say(note)
    for damage in imported.damaged[:_DAMAGE_LISTED]:
        say(f"{damage.where}: {damage.cause}", tone="yellow")
    if imported.damaged_count > _DAMAGE_LISTED:
        say(f"Damaged items: {imported.damaged_count:,} in all. --json lists more of them.", tone="yellow")


def _found(imported: Imported) -> str:
    verb = "An import would add" if imported.dry_run else "Added"
    ending = f"{verb} {counted(imported.added, 'record')}." if imported.added else "Nothing is new."
    return "\n".join([styled(f"{imported.source} is {imported.format}."), *map(_study, imported.studies), ending])


def _study(study: ImportedStudy) -> str:
    counts = (
        f"{kind} {found:,}" + ("" if study.is_new or kind not in study.added else f" ({study.added[kind]:,} new)")
        for kind, found in study.found.items()
    )
    return f"{short(study.id)}  {styled(study.title, 'bold')}\n          {styled(', '.join(counts) or 'empty', 'dim')}"
