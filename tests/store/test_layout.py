import shutil
import stat

import pytest
from support.on_disk import commit, git, journal_of, titles

import carnet as library


def test_reading_creates_nothing(carnet, project):
    for command in (["log"], ["studies"], ["search", "anything"], ["jobs"]):
        assert carnet.json(*command) == []
    assert carnet.json("verify")["ok"]
    assert list(project.iterdir()) == []


def test_the_first_write_creates_a_private_notebook_and_says_where_once(carnet, project):
    first, second = carnet("add", "note", "One"), carnet("add", "note", "Two")

    assert str(project / ".carnet") in first.stderr
    assert "Created" not in second.stderr
    assert stat.S_IMODE((project / ".carnet").stat().st_mode) == 0o700
    assert [study["title"] for study in carnet.json("studies")] == ["Inbox"]


@pytest.mark.parametrize("inner", ["analysis/figures", ".carnet/studies"])
def test_the_nearest_notebook_upward_is_used(study, project, inner):
    (project / inner).mkdir(parents=True, exist_ok=True)

    assert library.open(project / inner).folder == project / ".carnet"


def test_the_search_stops_at_a_git_root_where_a_first_write_lands(study, project):
    (project / "vendored" / "src").mkdir(parents=True)
    git(project / "vendored", "init")
    inner = library.open(project / "vendored" / "src")

    assert inner.studies() == []
    inner.new_study("Its own")
    assert (project / "vendored" / ".carnet").is_dir()


def test_a_linked_worktree_uses_the_main_ones_notebook_and_cites_its_own_files(project, tmp_path):
    git(project, "init")
    commit(project)
    git(project, "worktree", "add", str(tmp_path / "feature"))
    (tmp_path / "feature" / "flips.csv").write_text("n\n3\n")

    entry = library.open(tmp_path / "feature").new_study("From a worktree").add("note", "Seen", cite=["flips.csv"])
    git(project, "worktree", "remove", "--force", str(tmp_path / "feature"))

    assert [citation.path for citation in library.open(project).get(entry.id).citations] == ["flips.csv"]


def test_a_notebook_begun_in_a_bare_clones_worktree_outlives_it(project, tmp_path):
    git(project, "init")
    commit(project)
    git(tmp_path, "clone", "--bare", str(project), "bare.git")
    git(tmp_path / "bare.git", "worktree", "add", "../first")
    library.open(tmp_path / "first").new_study("Kept")

    git(tmp_path / "bare.git", "worktree", "remove", "../first")
    git(tmp_path / "bare.git", "worktree", "add", "../second")

    assert [study.title for study in library.open(tmp_path / "second").studies()] == ["Kept"]


def test_a_worktree_that_holds_the_notebook_is_locked(project, tmp_path):
    git(project, "init")
    commit(project)
    git(project, "worktree", "add", str(tmp_path / "feature"))
    (tmp_path / "feature" / ".carnet").mkdir()
    library.open(tmp_path / "feature").new_study("Kept")

    with pytest.raises(AssertionError, match="holds a Carnet notebook"):
        git(project, "worktree", "remove", "--force", str(tmp_path / "feature"))


def test_studies_that_are_a_repository_of_their_own_are_all_in_it(study, notebook, project):
    git(notebook.folder / "studies", "init")
    later = library.open(project).new_study("Later")

    commit(notebook.folder / "studies")

    assert {path[:16] for path in git(notebook.folder / "studies", "ls-files").split()} == {study.id, later.id}


def test_git_ignores_the_notebook(study, project):
    git(project, "init")
    study.entries()

    assert git(project, "status", "--porcelain", "--untracked-files=all") == ""


def test_git_clean_spares_the_studies_and_leaves_them_hidden(carnet, project):
    git(project, "init")
    carnet("new", "Kept", "--hypothesis", "It survives")
    (project / "litter.txt").touch()

    git(project, "clean", "-fdx")
    git(project, "add", "--all")

    assert not (project / "litter.txt").exists()
    assert [item["title"] for item in carnet.json("log")] == ["It survives"]
    assert git(project, "status", "--porcelain") == ""


def test_a_project_can_move(study, project):
    (project / "flips.csv").write_text("n\n3\n")
    entry = study.add("observation", "Counted", cite=[project / "flips.csv"])
    assert str(project).encode() not in journal_of(study).read_bytes()

    moved = library.open(project.rename(project.with_name("b é")))

    [citation] = moved.record(entry.id).citations
    assert moved.store.checked_file(study.id, citation).read_text() == "n\n3\n"
    assert moved.verify().ok


def test_a_backup_is_a_copy_of_the_studies_folder(study, notebook, tmp_path):
    study.add("note", "Backed up")
    shutil.copytree(notebook.folder / "studies", tmp_path / "restored" / ".carnet" / "studies")

    restored = library.open(tmp_path / "restored")

    assert restored.entries() == notebook.entries()
    assert restored.verify().heads == notebook.verify().heads


def test_what_file_managers_leave_beside_a_journal_is_not_read_as_one(study, notebook):
    journal = journal_of(study)
    journal.with_name(f"._{journal.name}").write_bytes(b"\x00\x05\x16\x07Mac OS X\n\x00")
    (notebook.folder / "studies" / ".DS_Store").write_bytes(b"\x00\x01")

    assert titles(study) == ["Pushback flips a hold"]
    assert notebook.verify().ok


@pytest.mark.parametrize("linked", ["journal", "files"])
def test_a_link_in_a_strangers_notebook_is_never_written_through(study, project, tmp_path, linked):
    outside, folder = tmp_path / "outside", journal_of(study).parent.parent / linked
    outside.mkdir()
    shutil.rmtree(folder, ignore_errors=True)
    folder.symlink_to(outside)
    (project / "flips.csv").write_text("n\n3\n")

    with pytest.raises(library.CarnetError, match="symbolic link"):
        library.open(project).study(study.id).add("note", "Anything", cite=["flips.csv"])
    assert list(outside.iterdir()) == []
