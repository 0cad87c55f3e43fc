import os
import shutil
import time
import zipfile

import pytest
from support.commands import eventually
from support.imports import DYNO_STUDY, KADY_EXPORT, LOAM, SAMPLES, append_rows, copied, records

import carnet as library
from carnet.base.disk import StagedFile
from carnet.base.errors import BadInput, NotAllowed
from carnet.store.record import Author


@pytest.fixture
def sources(tmp_path):
    copied("dyno", tmp_path / "dyno" / "notebooks")
    copied("kady", tmp_path / "pots" / "sandbox")
    for name in ("dyno", "pots"):
        shutil.make_archive(tmp_path / name, "zip", tmp_path, name)
    (tmp_path / "windows.json").write_text(KADY_EXPORT.read_text(), "utf-8-sig", newline="\r\n")
    return tmp_path


def test_a_source_is_recognised_by_any_of_its_parts_and_a_look_writes_nothing(notebook, sources):
    study, chats = f"dyno/notebooks/{DYNO_STUDY}", "pots/sandbox/.kady/notebook"
    forms = {
        "a Dyno study": [study, f"{study}/study.json"],
        "a folder of Dyno studies": ["dyno", "dyno/notebooks", "dyno.zip"],
        "a Kady project": ["pots", "pots/sandbox", "pots/sandbox/.kady", chats],
        "a folder of Kady projects": ["pots.zip"],
        "a Kady export": ["windows.json"],
        "a Kady chat": [f"{chats}/{LOAM}.jsonl"],
    }
    studies = set()
    for format, paths in forms.items():
        for path in paths:
            found = library.import_from(notebook, sources / path, dry_run=True)
            assert (found.format, found.damaged, found.added > 15) == (format, [], True), path
            studies.add(found.studies[0].id)
    assert len(studies) == 2
    assert not notebook.folder.exists()


@pytest.mark.parametrize("name", ["dyno", "pots"])
def test_a_look_foretells_the_import_and_a_zip_is_the_same_source(notebook, sources, name):
    looked = library.import_from(notebook, sources / name, dry_run=True)
    assert library.import_from(notebook, sources / f"{name}.zip").studies == looked.studies
    assert library.import_from(notebook, sources / name).added == 0


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("a,b\n1,2\n", "It looked for: a log .* a Kady project"),
        ("", "It looked for"),
        ('{"entries": [', "not valid JSON"),
    ],
)
def test_what_is_no_notebook_is_refused_and_leaves_nothing(notebook, tmp_path, content, said):
    (tmp_path / "given").write_text(content)
    with pytest.raises(BadInput, match=said):
        library.import_from(notebook, tmp_path / "given")
    assert not notebook.folder.exists()


def test_what_else_a_folder_holds_is_named_and_never_passed_over_in_silence(notebook, sources):
    (sources / "bench.eln").write_bytes(b"PK")
    (sources / "cut.json").write_text("{")
    found = library.import_from(notebook, sources, dry_run=True)
    assert found.format == "a folder of Kady projects"
    assert "Left out, for you to import one at a time: bench.eln, dyno, windows.json." in found.notes

    shutil.rmtree(sources / "pots")
    with pytest.raises(BadInput, match=r"Import what it holds, one at a time: bench\.eln, dyno, windows\.json\."):
        library.import_from(notebook, sources)
    with zipfile.ZipFile(sources / "mailed.zip", "w") as archive:
        archive.write(sources / "bench.eln", "bench.eln")
    with pytest.raises(BadInput, match=r"Unpack it, and import .*bench\.eln"):
        library.import_from(notebook, sources / "mailed.zip")


@pytest.mark.parametrize("name", ["study.json", "study.zip"])
def test_an_export_that_is_for_reading_says_which_ones_import_back(study, tmp_path, name):
    with pytest.raises(BadInput, match=r"for reading.*`\.eln` or folder export"):
        library.import_from(study.notebook, library.export(study, tmp_path / name).path)


def test_a_zip_that_escapes_is_refused_before_any_write(notebook, sources):
    with zipfile.ZipFile(sources / "dyno.zip", "a") as archive:
        archive.writestr("../x.txt", "out")
    with pytest.raises(NotAllowed, match=r"\.\./x\.txt"):
        library.import_from(notebook, sources / "dyno.zip")
    assert not notebook.folder.exists()


def test_an_agent_imports_only_from_inside_the_project(notebook):
    with pytest.raises(NotAllowed, match="outside the project"):
        library.import_from(notebook.acting_as(Author(name="helpful", role="agent")), SAMPLES / "dyno")


def test_the_command_shows_what_it_found_and_names_damage(carnet, project, notebook):
    append_rows(copied("kady", project), LOAM, {"id": "timeless", "timestamp": None})
    done = carnet("import", ".")
    assert (done.returncode, "hypothesis 7" in done.stdout, "Added 25 records" in done.stdout) == (0, True, True)
    assert f"{LOAM}.jsonl, line 12: timestamp" in done.stderr
    again = carnet.json("import", ".")
    assert ([study["id"] for study in again["studies"]], again["added"]) == ([notebook.studies()[0].id], 0)


def test_an_import_that_is_killed_is_completed_by_the_next(carnet, project, notebook):
    append_rows(project, LOAM, *({"id": f"call_{n}", "timestamp": n, "relatesTo": "call_0"} for n in range(3000)))
    importing = carnet.start("import", ".")
    eventually(lambda: any(path.stat().st_size for path in project.glob(".carnet/studies/*/journal/*")), 120)
    importing.kill()
    importing.wait()
    before = len(records(notebook))

    imported = library.import_from(notebook, ".")

    assert (sum(imported.studies[0].added.values()), len(records(notebook))) == (3000 - before, 3000)
    assert notebook.verify().ok


def test_the_next_import_removes_the_copies_that_a_killed_one_left_and_no_living_writers(notebook):
    [study] = library.import_from(notebook, SAMPLES / "dyno").studies
    folder = notebook.store.layout.files_folder(study.id)
    with StagedFile(folder) as left, StagedFile(folder) as living:
        living.hold()
        for staged in (left, living):
            os.utime(staged.path, (time.time() - 60,) * 2)

        library.import_from(notebook, SAMPLES / "dyno")

        assert list(folder.glob(".*")) == [living.path]


def test_progress_is_told(notebook):
    told = []
    library.import_from(notebook, SAMPLES / "dyno", watch=told.append)
    assert ("Importing entries", 26, 27, "items") in told
