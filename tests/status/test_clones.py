"""Standing in a colleague's clone, through real git."""

import hashlib

import pytest
from support.on_disk import commit, git, share
from support.private import ignore
from support.steps import needs_strace, write

import carnet as library


def cloned(notebook, place):
    share(notebook)
    commit(notebook.project)
    git(notebook.project, "clone", "-q", ".", str(place))
    return place


@needs_strace
@pytest.mark.parametrize("own", [{}, {".env": "DB_PASS=theirs-91x\n"}])
def test_a_colleagues_credentials_mark_nothing(own, study, notebook, project, tmp_path, monkeypatch):
    ignore(project, ".env")
    write(project, {".env": "DB_PASS=ours-4k2p\n"})
    library.execute(study, ["sh", "-c", "wc -l < .env > n.txt"])
    claim = study.add("observation", "One", cite="n.txt")
    write(clone := cloned(notebook, tmp_path / "clone"), own)
    monkeypatch.setenv("CARNET_HOME", str(tmp_path / "colleague"))

    found = library.status(library.open(clone))

    assert found.ok
    assert [(group.path, group.claims) for group in found.not_checked] == [(".env", [claim.id])]


def test_two_clones_correct_one_finding_and_merge(study, notebook, project, tmp_path, monkeypatch):
    ignore(project)
    supports = {"supports": study.hypothesis.id}
    finding = study.add("observation", "It is 0.80", **supports)
    clone = cloned(notebook, tmp_path / "clone")
    ours = study.add("observation", "It is 0.77", supersedes=finding.id, **supports)
    commit(project)
    with monkeypatch.context() as colleague:
        colleague.setenv("CARNET_HOME", str(tmp_path / "colleague"))
        theirs = library.open(clone).study(study.id).add("observation", "It is 0.75", supersedes=finding.id, **supports)
        commit(clone)

    git(project, "pull", "-q", "--no-rebase", "--no-edit", str(clone))

    [conflict] = library.status(notebook).causes
    assert (conflict.cause, {ours.id, theirs.id} <= set(conflict.claims)) == ("conflict", True)
    assert notebook.get(study.hypothesis.id).counts.supports == 1
    library.approve(notebook, library.accept(notebook, theirs.id, "Theirs has the later data"))
    assert library.status(notebook).ok
    assert notebook.get(ours.id).superseded_by


def test_a_credential_files_digest_tests_no_guess(study, notebook, project, tmp_path, monkeypatch):
    write(project, {"conf/.env": (secret := "DB_PASS=ours-4k2p\n"), "conf/a.txt": "1"})
    claim = study.add("observation", "One", cite=["conf/.env", "conf"])
    plain = hashlib.sha256(secret.encode()).hexdigest().encode()
    assert not [path for path in notebook.folder.rglob("*") if path.is_file() and plain in path.read_bytes()]
    assert claim.citations[0].size is None
    with monkeypatch.context() as colleague:
        colleague.setenv("CARNET_HOME", str(tmp_path / "colleague"))
        assert library.status(library.open(project)).ok

    write(project, {"conf/.env": secret.replace("4", "5")})

    assert [cited.freshness for cited in notebook.get(claim.id).citations] == ["changed", "changed"]


@needs_strace
def test_an_update_runs_no_step_whose_data_this_clone_lacks(study, notebook, project, tmp_path):
    ignore(project, "raw.txt", "clean.txt")
    write(project, {"raw.txt": "1\n", "fit.sh": "wc -l < clean.txt > n.txt\n"})
    library.execute(study, ["sh", "-c", "cat raw.txt raw.txt > clean.txt"])
    library.execute(study, ["sh", "fit.sh"])
    study.add("observation", "Two", cite="n.txt")
    write(clone := cloned(notebook, tmp_path / "clone"), {"fit.sh": "wc -c < clean.txt > n.txt\n"})

    steps = library.update(library.open(clone), yes=True).steps

    assert [(step.state, "It needs raw.txt" in step.why) for step in steps] == [("skipped", True)] * 2
