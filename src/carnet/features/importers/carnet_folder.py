"""Carnet's own: a folder or `.eln` export, another project or its `.carnet/`, a backup of `studies/`, or one study."""

from functools import partial

from carnet.base import disk, limits
from carnet.base.progress import Progress
from carnet.features.export.folder import MANIFEST, Manifest
from carnet.features.importers.documents import Damaged, shaped
from carnet.features.importers.importer import RecognisedSource
from carnet.features.importers.intake import Intake
from carnet.features.importers.journals import StudyImport
from carnet.features.importers.source import Source
from carnet.store.layout import NOTEBOOK_FOLDER
from carnet.store.record import REDACTION, is_id
from carnet.store.selection import Selection


def recognise(source: Source) -> RecognisedSource | None:
    if (source / MANIFEST).is_file():
        return RecognisedSource(
            "a Carnet export", partial(_read, _studies_in(source / "studies"), source / "local", source)
        )
    if is_id(source.name) and _is_study(source):
        return RecognisedSource("a Carnet study", partial(_read, {source.name: source}, None, None))
    if studies := _studies_in(source):
        return RecognisedSource("a Carnet notebook", partial(_read, studies, None, None))
    for folder in (source, source / NOTEBOOK_FOLDER):
        if studies := _studies_in(folder / "studies"):
            return RecognisedSource("a Carnet notebook", partial(_read, studies, folder / "local", None))
    if b'"carnet-export"' in source.opening + (source / "record.json").opening:
        raise Damaged("It is a JSON or light ZIP export, which is for reading.", "Ask for an `.eln` or folder export.")
    return None


def _studies_in(folder: Source) -> dict[str, Source]:
    return {name: folder / name for name in folder.names() if is_id(name) and _is_study(folder / name)}


def _is_study(folder: Source) -> bool:
    return bool((folder / "journal").names(".jsonl"))


def _read(studies: dict[str, Source], local: Source | None, export: Source | None, intake: Intake) -> None:
    manifest = _manifest(export, intake) if export else None
    redactions = intake.notebook.store.index.select(Selection(kinds=[REDACTION], parts=True))
    redacted = {redaction.parent for redaction in redactions if redaction.parent}
    listed = list(manifest.studies) if manifest else []
    with disk.explained("import the studies"):
        for done, study in enumerate(ordered := list(dict.fromkeys([*listed, *studies]))):
            intake.watch(Progress("Importing studies", done, len(ordered)))
            if study not in studies:
                intake.damaged(f"studies/{study}", "The export lists this study, and holds no journal of it.")
                continue
            arriving = StudyImport(
                intake, study, studies[study], local, redacted, is_backup=bool(manifest and manifest.private)
            )
            arriving.run()
            if local and manifest:
                _compare_heads(manifest, arriving, intake)
                _take_local_files(local, arriving, intake)
            intake.notebook.store.index.refresh_only([study])  # So that the next study's ids are checked against it.


def _manifest(export: Source, intake: Intake) -> Manifest | None:
    with intake.item(MANIFEST):
        manifest = shaped(Manifest, (export / MANIFEST).json())
        for problem in manifest.problems:
            intake.damaged(f"{problem.file}:{problem.line or ''}".rstrip(":"), f"At export: {problem.message}")
        if "part" in manifest.studies.values():
            intake.note("The export holds only a part of some studies.")
        return manifest
    return None


def _compare_heads(manifest: Manifest, arrived: StudyImport, intake: Intake) -> None:
    if manifest.studies.get(arrived.study) == "whole":
        for name, head in manifest.heads.items():
            if name.startswith(f"studies/{arrived.study}/") and head not in arrived.digests:
                intake.damaged(name, "This journal lacks the last line that it had when it was exported.")


def _take_local_files(local: Source, arrived: StudyImport, intake: Intake) -> None:
    """Transcripts and working copies, which are in an export only if its maker asked for that."""
    if intake.dry_run or arrived.hid_some:  # They may repeat what was redacted here.
        return
    wanted: list[tuple[str, ...]] = [("transcripts", f"{turn}.jsonl") for turn in arrived.turns]
    if arrived.is_new:  # Later, one that was discarded here would come back.
        copies = (local / "working-copies" / arrived.study).names(".json")
        wanted += [("working-copies", arrived.study, name) for name in copies if is_id(name.removesuffix(".json"))]
    for parts in wanted:
        if (file := local / "/".join(parts)).is_file():
            with intake.item(file):
                if file.size() > limits.RECORD_BYTES:
                    raise Damaged(f"It is over {limits.RECORD_BYTES // limits.MIB} MiB.")
                disk.write_whole(intake.notebook.store.layout.local(*parts), b"".join(file.chunks()))
