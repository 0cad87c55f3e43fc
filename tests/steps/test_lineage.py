import shutil

from support.steps import PYTHON, RAW, needs_strace, pipeline, write

import carnet as library
from carnet.features.steps.lineage import list_doubts


def doubted(notebook):
    return {(doubt.id, doubt.path) for doubt in list_doubts(notebook)}


def test_a_renamed_copy_leads_to_the_script_as_it_ran_the_raw_data_and_the_claims(carnet, study, project, tmp_path):
    clean, plot, claim = pipeline(study)
    shutil.copy(project / "figure.svg", tmp_path / "Figure 2.svg")
    shutil.copy(project / "figure.svg", project / "final.svg")
    write(project, {"plot.py": "rewritten"})

    for name in ("final.svg", tmp_path / "Figure 2.svg"):
        found = carnet.json("why", name)
        assert [step["id"] for step in found["steps"]] == [plot.id, clean.id]
        assert "<rect" in found["scripts"][0]["text"]
        assert {one["id"] for one in found["claims"]} == {claim.id, study.hypothesis.id}
    shown = carnet("why", "final.svg").stdout
    for words in ("a copy of figure.svg", "raw.csv", "origin not observed", "[Changed]", "Group c scores higher"):
        assert words in shown


def test_lineage_follows_versions_and_not_names(study, notebook, project):
    first_clean, first_plot, claim = pipeline(study)
    write(project, {"raw.csv": RAW + "d,9\n"})
    second_clean = library.execute(study, [PYTHON, "clean.py"])

    assert [step.id for step in library.why(notebook, "figure.svg").steps] == [first_plot.id, first_clean.id]
    second_plot = library.execute(study, [PYTHON, "plot.py"])
    now, as_cited = library.why(notebook, "figure.svg"), library.why(notebook, "figure.svg", record=claim.id)

    assert [step.id for step in now.steps] == [second_plot.id, second_clean.id]
    assert (now.claims, [other.record for other in now.other_versions]) == ([], [first_plot.id])
    assert [step.id for step in as_cited.steps] == [first_plot.id, first_clean.id]


def test_raw_data_leads_forward_to_what_was_made_of_it(study, notebook):
    clean, plot, claim = pipeline(study)

    found = library.why(notebook, "raw.csv")

    assert (found.steps, [step.id for step in found.later_steps]) == ([], [clean.id, plot.id])
    assert found.files[found.claims[0].file].path == "figure.svg"
    assert found.claims[0].id == claim.id


def test_work_that_was_not_observed_is_a_stated_gap(carnet, study, project):
    pipeline(study)
    write(project, {"figure.svg": "touched up by hand"})

    found = carnet.json("why", "figure.svg")

    assert (found["steps"], found["gaps"]) == ([], ["No step that Carnet observed wrote these bytes."])
    assert "no file absent.png" in carnet("why", "absent.png").stderr


def test_a_change_upstream_puts_claims_in_doubt_until_the_same_bytes_come_of_it(carnet, study, notebook, project):
    clean, _, claim = pipeline(study)
    assert doubted(notebook) == set()

    write(project, {"raw.csv": RAW + "d,NA\n"})

    status = carnet.json("status", status=0)
    assert [(d["id"], d["path"], d["step"]) for d in status["in_doubt"]] == [
        (claimed, "raw.csv", clean.id) for claimed in (study.hypothesis.id, claim.id)
    ]
    assert study.hypothesis.status == "supported"
    assert len(library.why(notebook, "raw.csv").doubts) == 2
    library.execute(study, [PYTHON, "clean.py"])
    assert doubted(notebook) == set()


def test_the_status_of_a_study_covers_what_it_rests_on_in_other_studies_and_no_more(study, notebook, project):
    pipeline(study)
    theirs, unrelated = notebook.new_study("Theirs", hypothesis="It follows"), notebook.new_study("Unrelated")
    write(project, {"notes.txt": "As cited"})
    study.add("observation", "It follows", cite=["figure.svg", "notes.txt"], supports=theirs.hypothesis.id)

    write(project, {"raw.csv": RAW + "d,NA\n", "notes.txt": "Changed"})

    found = library.status(theirs)
    assert [one.id for one in found.in_doubt] == [one.id for one in found.needs_review] == [theirs.hypothesis.id]
    assert (found.checked, library.status(unrelated).checked, library.status(unrelated).ok) == (2, 0, True)


def test_tidying_an_intermediate_file_is_no_cause_for_doubt_and_losing_raw_data_is(study, notebook, project):
    *_, claim = pipeline(study)

    (project / "clean.csv").unlink()
    assert doubted(notebook) == set()
    (project / "raw.csv").unlink()
    assert (claim.id, "raw.csv") in doubted(notebook)
    study.add("observation", "Withdrawn", supersedes=claim.id)
    assert doubted(notebook) == set()


def test_a_file_that_is_changed_in_place_and_back_again_has_a_finite_lineage_and_no_doubt(study, notebook, project):
    write(project, {"data.txt": "abc"})
    swap = [PYTHON, "-c", "text = open('data.txt').read(); open('data.txt', 'w').write(text.swapcase())"]
    steps = [library.execute(study, swap) for _ in range(3)]
    study.add("note", "Upper case", cite="data.txt")

    assert [step.id for step in library.why(notebook, "data.txt").steps] == [step.id for step in reversed(steps)]
    assert doubted(notebook) == set()


@needs_strace
def test_empty_files_share_no_lineage(study, notebook, project):
    library.execute(study, ["sh", "-c", ": > done.flag"])
    write(project, {"other.txt": ""})

    assert library.why(notebook, "done.flag").steps
    assert not library.why(notebook, "other.txt").steps


def test_the_route_opens_no_file_outside_the_project(served, study, tmp_path):
    write(tmp_path, {"elsewhere.txt": "private"})

    assert served.api.get("/api/lineage", params={"path": "../elsewhere.txt"}).status_code == 403


def test_a_doubt_passes_through_copies_and_reaches_a_report_that_names_the_step(study, notebook, project):
    _, plot, claim = pipeline(study)
    report = study.add("method", "Plotted the scores", execution="completed", executed_by=plot.id)
    for names in (["figure.svg", "backup.svg"], ["backup.svg", "figure.svg"]):
        library.execute(study, [PYTHON, "-c", "import shutil, sys; shutil.copyfile(*sys.argv[1:])", *names])

    write(project, {"raw.csv": RAW + "d,9\n"})

    assert doubted(notebook) == {(record.id, "raw.csv") for record in (claim, report, study.hypothesis)}
