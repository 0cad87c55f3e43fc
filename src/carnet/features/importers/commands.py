"""`carnet import`."""

import click

from carnet.base.wording import counted
from carnet.cli.command import Call, command
from carnet.cli.present import short
from carnet.cli.terminal import say, styled
from carnet.features.importers.importer import import_from
from carnet.features.importers.intake import Imported, ImportedComparison, ImportedStudy

_DAMAGE_LISTED = 20


@command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--dry-run", is_flag=True, help="Only show what is there, and what would be added.")
def import_(call: Call, /, paths: tuple[str, ...], dry_run: bool) -> None:
    """Bring in evaluation logs, or studies from another notebook.

    PATH is a file, a folder or a ZIP: logs of Inspect or lm-eval, a table of transcripts, a notebook of Dyno's or
    Kady's, an .eln archive or an export. It is only read. Importing it again adds only what is new.
    """
    imported = import_from(call.notebook, paths, study=call.named_study, dry_run=dry_run, watch=call.watch)
    call.present(imported, lambda imported: _text(imported, "are each" if paths[1:] else "is"))
    for comparison in imported.comparisons[:1] * (not dry_run):
        say(f"Read a result with `carnet comparisons show {comparison.id[:8]}`.")
    for note in imported.notes:
        say(note)
    for damage in imported.damaged[:_DAMAGE_LISTED]:
        say(f"{damage.where}: {damage.cause}", tone="yellow")
    if imported.damaged_count > _DAMAGE_LISTED:
        say(f"Damaged items: {imported.damaged_count:,} in all. --json lists more of them.", tone="yellow")


def _text(imported: Imported, is_: str) -> str:
    verb = "An import would add" if imported.dry_run else "Added"
    ending = f"{verb} {counted(imported.added, 'record')}." if imported.added else "Nothing is new."
    found = [*map(_study, imported.studies), *map(_comparison, imported.comparisons)]
    return "\n".join([styled(f"{imported.source} {is_} {imported.format}."), *found, ending])


def _comparison(one: ImportedComparison) -> str:
    runs = counted(one.runs, "run") + (f" ({one.added_runs:,} new)" if 0 < one.added_runs < one.runs else "")
    conditions = (f"          {styled(name, 'dim')}" for name in one.conditions)
    return "\n".join([f"{short(one.id)}  {styled(one.title, 'bold')}, {runs}", *conditions])


def _study(study: ImportedStudy) -> str:
    counts = (
        f"{kind} {found:,}" + ("" if study.is_new or kind not in study.added else f" ({study.added[kind]:,} new)")
        for kind, found in study.found.items()
    )
    return f"{short(study.id)}  {styled(study.title, 'bold')}\n          {styled(', '.join(counts) or 'empty', 'dim')}"
