"""What waits for `carnet share`: a colleague never takes an old version for the new, and aggregates can go alone."""

import json
import shutil
import subprocess

import pytest
from sharing.test_by_no_path import command, share, staged
from support.private import git, ignore
from support.quiz import ASK, Quiz
from support.steps import PYTHON, write
from support.stress import claim, stress  # noqa: F401

import carnet as library
from carnet.base.errors import BadInput, Conflict
from carnet.core.shared.checking import exposures
from carnet.store.selection import Selection

paper = library.paper
DATA = "id,x\nMRN770001,1\nMRN770002,2\nMRN770003,{}\n"
MEAN = "import csv; rows = list(csv.DictReader(open('data/p.csv'))); mean = sum(int(r['x']) for r in rows) / 3\n"
TO_CARD = "import carnet; carnet.save_result(carnet.open().study(), 'Fit', [{'term': 'x', 'estimate': mean}])"
TO_FILE = "open('data/fit.json', 'w').write('{\"x\": %f}' % mean)"
FIT = [{"term": "x", "estimate": 80.4321}]
ROWS = [{"id": "MRN770001", "x": 1}, {"id": "MRN770002", "x": 2}]


@pytest.fixture(autouse=True)
def data(project):
    write(project, {"data/p.csv": DATA.format(4), "paper.tex": r"The mean of x is \val{mean}."})
    ignore(project, "data/", "cases.csv")


def commit(project):
    git(project, "add", "--all")
    git(project, "-c", "user.name=Ann", "-c", "user.email=ann@example.org", "commit", "-qm", "Work")


@pytest.fixture
def pull(project):
    """Ann commits, and Bob gets that. It gives his notebook."""
    bobs = project.parent / "bob"

    def run():
        commit(project)
        git(bobs, "pull", "-q") if bobs.exists() else git(project, "clone", "-q", ".", str(bobs))
        return library.open(bobs)

    return run


def publish(notebook):
    paper.sync(notebook, "paper.tex", yes=True)
    share(notebook)


def analyse(study, ending):
    share(study.notebook)
    write(study.notebook.project, {"fit.py": MEAN + ending})
    library.execute(study, [PYTHON, "fit.py"])
    if ending == TO_FILE:
        return paper.value(study, "mean", "data/fit.json", pick="x", format=".2f")
    [card] = study.notebook.refreshed().select(Selection(kinds=["card"]))
    return paper.value(study, "mean", card.id, pick="x.estimate", format=".2f")


def correct_the_data(notebook):
    write(notebook.project, {"data/p.csv": DATA.format(7)})
    return library.update(notebook, yes=True)


def assert_left_alone(bob, why):
    written = (bob.project / "carnet-values.tex").read_text()
    checked = paper.check(bob, "paper.tex")
    assert (checked.problems, [place.standing for place in checked.places]) == ([], ["not-checked"])
    assert why in checked.not_checked[0]
    assert "another clone has a newer version: mean" in " ".join(paper.sync(bob, "paper.tex", yes=True).notices)
    assert (bob.project / "carnet-values.tex").read_text() == written
    assert (bob.verify().ok, exposures(bob)) == (True, [])


def assert_checked(bob):
    checked = paper.check(bob, "paper.tex")
    assert (checked.ok, checked.not_checked, checked.places[0].standing) == (True, [], "current")


def test_a_value_whose_new_card_waits_is_not_synced_back(study, notebook, pull):
    analyse(study, TO_CARD)
    publish(notebook)
    assert_checked(pull())

    told = [correct_the_data(notebook).notices, paper.sync(notebook, "paper.tex", yes=True).notices]
    entry = study.add("observation", r"It is \val{mean}")

    assert all("until you run `carnet share`" in " ".join(notices) for notices in told)
    assert_checked(notebook)
    assert_left_alone(bob := pull(), "run `carnet share`")
    assert "mean is not checked here" in command(bob.project, "paper", "check", "paper.tex").stdout
    assert (entry.title, bob.get(entry.id).needs_review) == ("It is 3.33", False)
    with pytest.raises(BadInput, match="has a newer version"):
        bob.study(study.id).add("observation", r"I have \val{mean}")
    share(notebook)
    assert_checked(pull())


@pytest.mark.parametrize("ending", [TO_CARD, TO_FILE], ids=["card", "file"])
def test_a_tied_number_that_was_retyped_is_not_to_be_typed_back(study, notebook, project, pull, ending):
    analyse(study, ending)
    write(project, {"paper.tex": "The mean of x in all of them is 2.33."})
    library.approve(notebook, paper.tie(notebook, "paper.tex"))
    share(notebook)
    correct_the_data(notebook)
    write(project, {"paper.tex": "The mean of x in all of them is 3.33."})

    checked = paper.check(pull(), "paper.tex")

    assert (checked.problems, len(checked.not_checked)) == ([], 1)


def test_an_old_copy_of_an_ignored_file_is_not_synced_back(study, notebook, project, pull):
    analyse(study, TO_FILE)
    publish(notebook)
    old = (project / "data/fit.json").read_text()
    pull()
    correct_the_data(notebook)
    assert "colleagues need that file" in " ".join(paper.sync(notebook, "paper.tex", yes=True).notices)
    write((bob := pull()).project, {"data/fit.json": old})

    assert_left_alone(bob, "has a newer data/fit.json")

    shutil.copy(project / "data/fit.json", bob.project / "data")
    assert_checked(bob)
    write(bob.project, {"data/fit.json": json.dumps({"x": 9})})
    write(project, {"data/fit.json": old})
    assert [[one.new for one in paper.check(each, "paper.tex").problems] for each in (bob, notebook)] == [
        ["9.00"],
        ["2.33"],
    ]


def test_a_value_that_was_moved_to_a_new_stress_test_is_not_synced_back(study, notebook, project, pull, stress):  # noqa: F811
    paper.value(study, "mean", stress(grid={"scale": [1, 2]}).id, pick="median")
    publish(notebook)
    paper.value(study, "mean", stress(grid={"scale": [2, 3]}).id, pick="median")
    paper.sync(notebook, "paper.tex", yes=True)

    assert_left_alone(pull(), "run `carnet share`")


def test_a_value_that_was_moved_to_a_new_comparison_is_not_synced_back(study, notebook, project, pull, model_server):
    quiz = Quiz(model_server, project)
    ignore(project, quiz.path.name)
    paper.value(study, "mean", quiz.run(study, {"asked": ASK}).id, pick="asked.rate.value")
    publish(notebook)
    quiz.path.write_text(quiz.path.read_text().replace("8,100,108", "8,100,999"))
    paper.value(study, "mean", quiz.run(study, {"asked": ASK}).id, pick="asked.rate.value")
    assert paper.sync(notebook, "paper.tex", yes=True).changes

    assert_left_alone(pull(), "run `carnet share`")


def test_a_value_that_waits_itself_is_not_called_undefined(study, notebook, pull):
    analyse(study, TO_CARD)
    paper.sync(notebook, "paper.tex", yes=True)

    assert_left_alone(pull(), "synced it")


def test_aggregates_are_told_from_rows_and_can_go_alone(study, notebook, project):
    share(notebook)
    rows, fit = library.save_result(study, "Everyone", ROWS), library.save_result(study, "Fit", FIT)
    paper.value(study, "mean", fit.id, pick="x.estimate")
    paper.value(study, "all", rows.id)

    asked = library.share(notebook).preview.acknowledgements
    named = {
        key: [title for title in ("Everyone", "Fit", "mean", "all") if f"“{title}”" in asked[key]] for key in asked
    }
    assert named == {"quotes": ["Everyone", "all"], "aggregates": ["Fit", "mean"]}
    assert "2 rows that may be those of data/p.csv" in command(project, "share", check=False).stderr

    command(project, "share", "--aggregates-only", "--yes")

    assert ("80.4321" in staged(project), "MRN7700" in staged(project)) == (True, False)
    assert list(library.share(notebook).preview.acknowledgements) == ["quotes"]
    share(notebook)
    assert "MRN7700" in staged(project)


def test_rows_do_not_follow_an_aggregate_into_git_as_a_later_version_of_its_value(study, notebook, project):
    share(notebook)
    fit = library.save_result(study, "Fit", FIT)
    paper.value(study, "mean", fit.id)
    library.approve(notebook, library.share(notebook, aggregates_only=True))
    library.save_result(study, "Fit", ROWS, supersedes=fit.id)

    assert "MRN770001" in paper.value(study, "mean", fit.id).text
    assert "MRN7700" not in staged(project)


def test_rows_in_a_journal_that_goes_whole_stop_a_sharing_of_aggregates(study, notebook):
    library.save_result(study, "Everyone", ROWS)

    with pytest.raises(Conflict, match="card  Everyone"):
        library.share(notebook, aggregates_only=True)


def fit(study, output):
    write(study.notebook.project, {"fit.py": f"{MEAN}open('fit.csv', 'w').write({output})"})
    library.execute(study, [PYTHON, "fit.py"])


SUMMARY = r"'n,mean\n3,%f\n' % mean"


def test_a_value_from_a_small_file_of_results_is_an_aggregate(study, notebook, pull, caplog):
    share(notebook)
    fit(study, SUMMARY)
    value = paper.value(study, "mean", "fit.csv", pick="0.mean", format=".2f")
    assert "It is an aggregate of data/p.csv" in caplog.text
    row = paper.value(study, "first", "data/p.csv", pick="0.x")

    asked = library.share(notebook).preview.acknowledgements
    assert (value.id[:8] in asked["aggregates"], value.id[:8] in asked["quotes"]) == (True, False)
    assert row.id[:8] in asked["quotes"]

    library.approve(notebook, library.share(notebook, aggregates_only=True))
    assert [one.name for one in paper.values(pull())] == ["mean"]


def test_such_values_do_not_stop_the_first_sharing_of_aggregates(study, notebook, pull):
    fit(study, SUMMARY)
    paper.value(study, "n", "fit.csv", pick="0.n")
    library.approve(notebook, library.share(notebook, aggregates_only=True))
    assert [one.text for one in paper.values(pull())] == ["3"]


def test_a_value_that_went_as_an_aggregate_waits_once_its_file_has_rows(study, notebook, project):
    share(notebook)
    fit(study, SUMMARY)
    paper.value(study, "mean", "fit.csv")
    library.approve(notebook, library.share(notebook, aggregates_only=True))
    for copy in project.glob(".carnet/**/files/*.csv"):
        copy.unlink()

    fit(study, "open('data/p.csv').read()")
    paper.sync(notebook, "paper.tex", yes=True)

    git(project, "add", ".carnet")
    assert subprocess.run(["git", "grep", "--cached", "MRN77"], cwd=project, check=False).returncode == 1


def test_status_and_show_tell_of_a_newer_card_that_waits(study, notebook, pull):
    analyse(study, TO_CARD)
    [card] = notebook.refreshed().select(Selection(kinds=["card"]))
    finding = study.add("observation", "It is above two", results=card.id)
    share(notebook)
    assert "newer version" not in command(pull().project, "status").stdout
    correct_the_data(notebook)

    bob, told = pull(), f"The card {card.id[:8]} has a newer version"

    for words in (["status"], ["show", card.id], ["show", finding.id]):
        assert told in command(bob.project, *words).stdout
        assert told not in command(notebook.project, *words).stdout
    share(notebook)
    assert told not in command(pull().project, "status").stdout


def test_status_and_show_tell_of_a_correction_that_waits(study, notebook, pull):
    share(notebook)
    note = study.add("note", "One stands out")
    notebook.ask = lambda question: False
    study.add("note", "One stands out", body=DATA.format(4), supersedes=note.id)

    bob = pull()

    for words in (["status"], ["show", note.id]):
        assert f"The note {note.id[:8]} has a newer version" in command(bob.project, *words).stdout


def test_a_clones_backup_is_not_said_to_hold_back_what_the_clone_never_had(study, notebook, pull, tmp_path):
    analyse(study, TO_FILE)
    share(notebook)
    library.export(bob := pull(), tmp_path / "backup")
    library.export(bob, tmp_path / "bobs.eln")
    (fresh := tmp_path / "fresh").mkdir()

    assert "that was backed up never had" in command(fresh, "import", "--dry-run", str(tmp_path / "backup")).stderr
    assert "held back from it" in command(fresh, "import", "--dry-run", str(tmp_path / "bobs.eln")).stderr
