import shutil

import pytest
from support.on_disk import commit, files_holding, git, journal_of, share, titles

import carnet as library


@pytest.fixture
def shared(study, project):
    git(project, "init")
    share(study.notebook)
    commit(project)
    return study


def test_two_users_clones_merge_and_their_evidence_adds_up(shared, project, tmp_path, monkeypatch):
    claim = shared.hypothesis.id
    git(tmp_path, "clone", str(project), "clone")
    shared.add("observation", "It flipped", supports=claim)
    with monkeypatch.context() as other_user:
        other_user.setenv("CARNET_HOME", str(tmp_path / "other-home"))
        library.open(tmp_path / "clone").study(shared.id).add("observation", "It held", challenges=claim)
    commit(project)
    commit(tmp_path / "clone")

    git(project, "pull", "--no-rebase", "--no-edit", str(tmp_path / "clone"))

    assert len(list(journal_of(shared).parent.iterdir())) == 2
    assert shared.hypothesis.status == "mixed"
    assert shared.notebook.verify().ok


def test_one_writers_branches_merge_into_a_fork_that_verifies_and_takes_more(shared, project):
    git(project, "switch", "--create", "side")
    shared.add("note", "On the side")
    commit(project)
    git(project, "switch", "main")
    assert "On the side" not in titles(shared)
    shared.add("note", "On main")
    commit(project)

    git(project, "merge", "--no-edit", "side")
    shared.add("note", "After")

    assert titles(shared, kind="note") == ["After", "On main", "On the side"]
    assert shared.notebook.verify().ok


def test_equal_lines_count_once(study, notebook):
    study.add("observation", "It flipped", supports=study.hypothesis.id)
    journal = journal_of(study)
    shutil.copy(journal, journal.with_name("laptop (conflicted copy).jsonl"))

    assert len(study.entries()) == 2
    assert len(notebook.search("flipped", exact=True)) == 1
    assert study.hypothesis.counts.supports == 1
    assert notebook.verify().ok


def test_one_id_with_two_digests_is_a_conflict_in_views_and_in_verify(study, carnet):
    entry = study.add("note", "The first")
    study.entries()
    study.append(study.compose("note", id=entry.id, title="The second"))

    listed = carnet("log")

    assert "The first" in listed.stdout
    assert "The second" not in listed.stdout
    assert f".jsonl:4: Another line holds a different record with the id {entry.id}" in listed.stderr
    assert [problem["kind"] for problem in carnet.json("verify", status=1)["problems"]] == ["conflict"]


def test_a_correction_from_a_slow_clock_still_retires_what_it_names(study):
    claim = study.hypothesis.id
    wrong = study.add("observation", "It flipped", supports=claim)
    links = [{"rel": "supersedes", "to": wrong.id}]

    study.append(study.compose("observation", title="It did not", links=links, at="2001-01-01T00:00:00Z"))

    assert study.hypothesis.status == "open"


def test_a_redacted_line_that_a_merge_brings_back_stays_hidden_until_it_is_erased_again(shared, project):
    notebook = shared.notebook
    git(project, "switch", "--create", "side")
    leak = shared.add("note", "Pasted", body="swordfish")
    commit(project)
    git(project, "switch", "main")
    git(project, "restore", "--source", "side", ".carnet")
    notebook.redact(leak.id)
    commit(project)

    git(project, "merge", "--no-edit", "side")

    assert notebook.get(leak.id).body == ""
    assert notebook.search("swordfish") == []
    assert all(map(journal_of(shared).samefile, files_holding("swordfish", notebook.folder)))
    assert [problem.kind for problem in notebook.verify().problems] == ["redaction"]
    notebook.redact(leak.id)
    assert files_holding("swordfish", notebook.folder) == []
    assert notebook.verify().ok


def test_journals_that_git_gave_windows_line_ends_read_the_same_and_take_more(study, notebook):
    journal = journal_of(study)
    journal.write_bytes(journal.read_bytes() + b'{"id":"cut')
    study.add("note", "Before")
    before = study.entries()

    journal.write_bytes(journal.read_bytes().replace(b"\n", b"\r\n"))

    assert study.entries() == before
    study.add("note", "After")
    assert notebook.verify().ok


def test_a_later_versions_kinds_and_fields_are_kept_and_shown(study, carnet):
    [later] = study.append(study.compose("spectrum", title="From the future", data={"peaks": [1, 2]}, mood="calm"))

    assert carnet.json("show", later.id)["other"] == {"peaks": [1, 2], "mood": "calm"}
    assert "From the future" in carnet("log", "--kind", "spectrum").stdout


def test_a_study_of_a_later_format_is_read_and_not_written(notebook):
    later = "0123456789abcdef"
    notebook.store.append([notebook.compose(later, "study", id=later, title="Later", data={"format": 3})])

    assert notebook.study(later).title == "Later"
    with pytest.raises(library.CarnetError, match="Upgrade"):
        notebook.study(later).add("note", "No")
