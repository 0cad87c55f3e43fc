"""What `carnet import` prints."""

from carnet.base.wording import counted
from carnet.cli.present import short
from carnet.cli.terminal import say, styled
from carnet.features.importers.intake import Imported, ImportedStudy

_DAMAGE_LISTED = 20


def advise(imported: Imported) -> None:
    for note in imported.notes:
        say(note)
    for damage in imported.damaged[:_DAMAGE_LISTED]:
        say(f"{damage.where}: {damage.cause}", tone="yellow")
    if imported.damaged_count > _DAMAGE_LISTED:
        say(f"Damaged items: {imported.damaged_count:,} in all. --json lists more of them.", tone="yellow")


def imported_text(imported: Imported) -> str:
    verb = "An import would add" if imported.dry_run else "Added"
    ending = f"{verb} {counted(imported.added, 'record')}." if imported.added else "Nothing is new."
    return "\n".join([styled(f"{imported.source} is {imported.format}."), *map(_study, imported.studies), ending])


def _study(study: ImportedStudy) -> str:
    counts = (
        f"{kind} {found:,}" + ("" if study.is_new or kind not in study.added else f" ({study.added[kind]:,} new)")
        for kind, found in study.found.items()
    )
    return f"{short(study.id)}  {styled(study.title, 'bold')}\n          {styled(', '.join(counts) or 'empty', 'dim')}"
