import sys

import pytest
from support.on_disk import edit_lines, journal_of
from support.quiz import ASK, Quiz
from support.stress import claim, doing, stress  # noqa: F401

import carnet as library


def test_status_lists_what_needs_attention_and_can_fail_a_ci_job(carnet, study, project):
    for name in ("kept", "changed", "gone"):
        (project / name).write_text(name)
    entry = study.add("observation", "It flips", supports=study.hypothesis.id, cite=["kept", "changed", "gone"])
    assert "Nothing needs attention" in carnet("status", "--check").stdout

    (project / "changed").write_text("other")
    (project / "gone").unlink()

    found = carnet.json("status")
    assert [item["id"] for item in found["needs_review"]] == [study.hypothesis.id, entry.id]
    causes = found["needs_review"][0]["causes"]
    assert [(cause["path"], cause["freshness"]) for cause in causes] == [("changed", "changed"), ("gone", "missing")]
    failed = carnet("status", "--check")
    assert (failed.returncode, "gone missing: 2 claims" in failed.stdout) == (1, True)


def test_a_superseded_entry_needs_no_attention(carnet, study, project):
    (project / "a").write_text("1")
    entry = study.add("observation", "First try", supports=study.hypothesis.id, cite="a")
    study.add("observation", "Withdrawn", supersedes=entry.id)
    (project / "a").unlink()

    assert carnet.json("status")["ok"]


def test_what_cannot_be_checked_and_damage_fail_the_check_too(carnet, notebook, study, project, tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "disk/raw").write_text("1")
    carnet.json("roots add", tmp_path / "disk")
    study.add("note", "Raw", cite=tmp_path / "disk/raw")
    study.add("note", "Soon damaged")
    carnet.json("roots remove", "disk")
    [journal] = notebook.folder.rglob("*.jsonl")
    journal.write_text(journal.read_text().replace("Soon", "Now"))

    found = carnet.json("status", "--check", status=1)

    assert "not named on this machine" in found["unverified"][0]["causes"][0]["reason"]
    assert len(found["problems"]) == 1


def test_status_writes_nothing_where_there_is_no_notebook(carnet, project):
    assert carnet.json("status")["ok"]
    assert list(project.iterdir()) == []


def test_an_upstream_change_marks_a_claim_until_a_person_accepts_it(carnet, study, project):
    (project / "make.py").write_text("open('out.txt', 'w').write('1')")
    carnet.json("exec", "--study", study.id, "--", sys.executable, "make.py")
    entry = study.add("observation", "It is 1", supports=study.hypothesis.id, cite="out.txt")
    (project / "make.py").write_text("open('out.txt', 'w').write('1')  # A comment")

    found = carnet.json("status", "--check", status=1)
    for listed in ("needs_review", "in_doubt"):
        assert [one["id"] for one in found[listed]] == [study.hypothesis.id, entry.id]
    assert "make.py is changed since step" in carnet("show", study.hypothesis.id).stdout
    assert "+open(" in carnet("diff", study.hypothesis.id, "make.py").stdout
    assert "+open(" in carnet("accept", entry.id, "--reason", "Looking").stderr
    carnet.json("accept", entry.id, "--reason", "Only a comment", "--yes")
    assert carnet.json("status", "--check")["ok"]


@pytest.mark.parametrize("advice", ["start it again", "carnet comparisons resume"])
def test_an_interrupted_job_is_on_the_status_page_until_archived(advice, stress, model_server, study, request):  # noqa: F811
    if "resume" in advice:
        job = Quiz(model_server, study.notebook.project).run(study, {"asked": ASK})
    else:
        job = stress(specifications=doing(zero="", one=""))
    begun = f'{{"id":"{job.id}"'.encode()
    edit_lines(journal_of(study), lambda lines: lines[: [line.startswith(begun) for line in lines].index(True) + 1])
    page = request.getfixturevalue("served").api

    assert advice in page.get("/status").text
    library.archive(library.open(study.notebook.project), job.id)
    assert advice not in page.get("/status").text


def test_what_is_open_is_not_called_nothing(study, carnet, client):
    study.add("observation", "It holds", supports=study.hypothesis.id)
    assert all("Nothing needs attention" in text for text in (carnet("status").stdout, client.get("/status").text))
    study.add("observation", "It fails", challenges=study.hypothesis.id)

    for text in (carnet("status", "--check").stdout, client.get("/status").text):
        assert "No claim needs review" in text
        assert "points both ways" in text
        assert "Nothing needs attention" not in text
