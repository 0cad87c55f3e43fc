import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.commands import eventually
from support.on_disk import edit_lines, journal_of, reopened, titles

import carnet as library


def index_of(notebook):
    [path] = (notebook.folder / "cache").glob("*.sqlite")
    return path


def test_an_append_is_read_from_its_offset_and_not_by_a_rebuild(study, carnet):
    study.entries()
    with index_of(study.notebook).open("rb") as held:  # So that a new file cannot take its inode.
        carnet("add", "note", "From another process", "--study", study.id)

        assert titles(study, kind="note") == ["From another process"]
        assert Path(f"/dev/fd/{held.fileno()}").stat().st_nlink == 1


def test_a_write_is_not_indexed_for_a_word_that_could_be_an_id(study, notebook):
    earlier = study.add("note", "Earlier")
    study.entries()

    entry = study.add("note", "Later", body=f"More research on {earlier.id[:8]}")

    with closing(sqlite3.connect(index_of(notebook))) as index:
        assert not index.execute("SELECT 1 FROM records WHERE id = ?", [entry.id]).fetchall()
    assert notebook.get(entry.id).mentioned == {earlier.id[:8]: earlier.id}


def test_the_cache_can_be_deleted_under_an_open_notebook(study, notebook):
    study.add("note", "Before")
    study.entries()

    shutil.rmtree(notebook.folder / "cache")
    study.add("note", "After")

    assert titles(study, kind="note") == ["After", "Before"]
    assert index_of(notebook).exists()


@pytest.mark.parametrize("kept", [0, 50, 4096, 20_000])
def test_a_corrupt_index_is_made_again(carnet, notebook, kept):
    carnet("add", "note", "Still here")
    carnet("log")
    index = index_of(notebook)
    index.write_bytes(index.read_bytes()[:kept].ljust(index.stat().st_size, b"\xa5"))

    assert [hit["title"] for hit in carnet.json("search", "here")] == ["Still here"]


def test_an_index_that_came_with_a_notebook_is_not_believed(carnet, notebook, tmp_path):
    carnet("add", "note", "Inconvenient")
    carnet("log")
    with sqlite3.connect(index_of(notebook)) as doctored:
        doctored.execute("DELETE FROM records WHERE kind = 'note'")
    doctored.close()

    shutil.copytree(notebook.project, tmp_path / "received")

    assert titles(library.open(tmp_path / "received")) == ["Inconvenient"]


@pytest.mark.parametrize(("failures", "told"), [(1, "goes without it"), (100, "built in memory")])
def test_where_sqlite_cannot_lock_the_notebook_works_and_the_user_is_told(study, monkeypatch, caplog, failures, told):
    connect, remaining = sqlite3.connect, iter(range(failures))

    def connect_on_a_network_folder(path, **options):
        if path != ":memory:" and next(remaining, None) is not None:
            raise sqlite3.OperationalError("locking protocol")
        return connect(path, **options)

    monkeypatch.setattr(sqlite3, "connect", connect_on_a_network_folder)
    again = reopened(study)
    again.add("note", "Written all the same")

    assert [hit.title for hit in again.search("written")] == ["Written all the same"]
    assert told in caplog.text


def test_a_notebook_reads_when_the_user_has_no_folder_to_write_in(study, home, monkeypatch, caplog):
    monkeypatch.setenv("CARNET_HOME", str(home / "settings.toml" / "impossible"))

    assert titles(reopened(study)) == ["Pushback flips a hold"]
    assert "built in memory" in caplog.text


def test_among_many_studies_carnets_writes_show_at_once_and_a_merge_soon_after(notebook, project):
    studies = [notebook.new_study(f"Study {number}") for number in range(20)]
    reader = library.open(project)
    for study in studies[:3]:
        assert reader.search(study.id) == []
        study.add("note", study.id)
        assert len(reader.search(study.id)) == 1

    edit_lines(journal_of(studies[0]), lambda lines: lines[:1])

    assert eventually(lambda: len(reader.entries()) == 2)


def test_a_notebook_opened_before_it_exists_sees_another_process_create_it(notebook, carnet):
    assert notebook.entries() == []

    carnet("add", "note", "The first")

    assert titles(notebook) == ["The first"]


def test_a_rebuild_leaves_no_long_log_for_every_later_command_to_replay(carnet, notebook, study):
    study.append(*(study.compose("note", title="n", body=os.urandom(2000).hex(" ", 4)) for _ in range(500)))
    shutil.rmtree(notebook.folder / "cache")

    carnet.json("log", "--limit", "1")

    assert sum(path.stat().st_size for path in notebook.folder.glob("cache/*-wal")) < 2**20


def test_the_index_notices_a_longer_journal_that_was_copied_over_it_with_its_times(study, notebook, tmp_path):
    study.add("note", "Common")
    theirs = library.open(shutil.copytree(notebook.project, tmp_path / "b")).study(study.id)
    study.add("note", "Only here")
    study.entries()
    for title in ("Only there, and longer", "And more"):
        theirs.add("note", title)

    shutil.copy2(journal_of(theirs), journal_of(study))

    assert [hit.title for hit in study.search("longer")] == ["Only there, and longer"]
    assert notebook.store.index.problems() == []


def test_the_first_query_after_an_append_or_in_an_operation_catches_up_and_no_other(study):
    index, other = study.notebook.store.index, library.open(study.notebook.project).study(study.id)
    own = study.add("note", "Own").id
    assert index.ids_starting(own, 1) == [own]

    theirs = other.add("note", "Theirs").id
    assert index.ids_starting(theirs, 1) == []
    study.add("note", "A write alone reads nothing")
    assert not index._known("SELECT 1 FROM records WHERE id = ?", theirs)
    assert "Theirs" in titles(study, kind="note")
