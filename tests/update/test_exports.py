"""A file that Carnet exported rests on the result that it shows."""

import pytest
from support.quiz import saying

import carnet as library
from carnet.core.files.citations import Citer
from carnet.core.jobs import Job, Result
from carnet.features.steps.card_exports import CardOptions, export_card
from carnet.features.steps.step import Step
from carnet.store.record import Link

CASES = "question,expected,topic\na,Paris,x\nb,Rome,y\n"


@pytest.fixture
def id(carnet, study, project):
    (project / "cases.csv").write_text(CASES)
    (project / "f.py").write_text('def f(case):\n    return "Paris"\n')
    return carnet.json("compare", "cases.csv", "--function", "p=f.py:f")["id"]


def paper_with(project, *names):
    lines = (rf"\input{{{name}}}" if name.endswith(".tex") else rf"\includegraphics{{{name}}}" for name in names)
    (project / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{' '.join(lines)}\end{{document}}")


def problems(notebook):
    return {problem.name: problem.remedy for problem in library.paper.check(notebook, "paper.tex").problems}


def rescore(carnet, id):
    assert carnet("comparisons", "score", id, "regex", "--expected", "x", "--primary").returncode == 0


def test_exports_are_marked_by_another_primary_scorer_and_an_update_writes_them_again(carnet, notebook, project, id):
    options = {"plain.tex": {}, "sliced.tex": {"by": "topic"}, "rates.svg": {}}
    for name, given in options.items():
        library.comparisons.export(notebook, id, name, **given)
    library.comparisons.export(notebook, id, "pinned.tex", scorer=library.comparisons.result(notebook, id).scorer)
    carnet.json("result", id, "--output", "card.tex")
    paper_with(project, *options, "pinned.tex", "card.tex")
    assert problems(notebook) == {}

    rescore(carnet, id)
    assert problems(notebook) == dict.fromkeys([*options, "card.tex"], "Run `carnet update`.")
    assert "has changed since plain.tex was exported" in library.why(notebook, "plain.tex").gaps[-1]
    causes = [cause for cause in library.status(notebook).causes if cause.cause == "outdated"]
    assert [cause.action for cause in causes] == ["Run `carnet update`."] * 4

    done = library.update(notebook, yes=True)
    assert ([step.state for step in done.steps], done.cleared) == (["completed"] * 4, [])
    assert (problems(notebook), library.status(notebook).ok) == ({}, True)
    for name, given in options.items():
        anew = library.comparisons.export(notebook, id, f"anew-{name}", **given)
        assert (project / name).read_bytes() == anew.read_bytes()


def test_one_update_scores_a_corrected_key_and_then_exports(notebook, project, id):
    table = library.comparisons.export(notebook, id, "table.tex")
    paper_with(project, "table.tex")
    assert problems(notebook) == {}
    assert "100.0" not in table.read_text()
    (project / "cases.csv").write_text(CASES.replace("Rome", "Paris"))
    assert list(problems(notebook)) == ["table.tex"]
    library.update(notebook, yes=True)
    assert problems(notebook) == {}
    assert "100.0" in table.read_text()


def test_an_export_leaves_nothing_unchecked_that_its_result_does_not(notebook, study, project, model_server):
    (project / "cases.csv").write_text(CASES)
    model_server.respond = lambda _: saying("Paris")
    compared = library.comparisons.run(study, "cases.csv", {"plain": "{question}"}, url=model_server.url)
    table = library.comparisons.export(notebook, compared.id, "table.tex")
    claim = study.add("observation", "Some are right", cite="table.tex")
    assert notebook.get(claim.id).not_checked == []

    (project / "cases.csv").write_text(CASES.replace("Rome", "Paris"))
    library.update(notebook, yes=True)

    [step] = library.why(notebook, table).steps
    assert notebook.get(step.id).inputs_complete
    assert notebook.get(study.add("observation", "All are right", cite="table.tex").id).not_checked == []


def test_an_export_of_a_functions_answers_is_unchecked_for_that_reason_alone(notebook, study, id):
    library.comparisons.export(notebook, id, "table.tex")
    claim = study.add("observation", "Half are right", cite="table.tex")

    [reason] = notebook.get(claim.id).not_checked
    assert "What a function in comparison" in reason.text


def test_an_export_waits_for_a_comparison_that_no_update_can_settle(notebook, project, id):
    library.comparisons.export(notebook, id, "table.tex")
    paper_with(project, "table.tex")
    assert problems(notebook) == {}
    (project / "cases.csv").write_text(CASES.replace("a,", "c,"))
    report = library.update(notebook)
    assert not report.planned
    assert "out of date itself" in report.steps[-1].why


def test_an_entry_that_cites_exported_rows_is_marked(carnet, notebook, project, id):
    rows = library.comparisons.export(notebook, id, "rows.csv")
    entry = carnet.json("add", "observation", "Half are right", "--cite", "rows.csv")["id"]
    assert library.status(notebook).ok
    rescore(carnet, id)
    assert list(library.status(notebook).flagged) == [entry]
    library.update(notebook, yes=True)
    assert "score.regex@1" in rows.read_text()


def test_an_export_without_its_options_is_marked_by_a_later_card(carnet, notebook, study, project, id):
    (project / "table.tex").write_text("Half are right.")
    with Citer(study) as citer:
        output = citer.cite(citer.places.recorded("table.tex"), role="output").model_copy(update={"how": "observed"})
    intent = study.compose("step", title="Export", links=[Link(rel="exports", to=id)])
    Job(study, intent, Step, lambda job: Result("completed", {"citations": [output]})).run()
    paper_with(project, "table.tex")
    assert problems(notebook) == {}
    rescore(carnet, id)
    assert list(problems(notebook)) == ["table.tex"]
    assert "Export it again." in library.update(notebook).steps[0].why


def test_a_cards_table_follows_the_card_that_replaces_it(notebook, study, project):
    def saved(rate, **options):
        return library.save_result(study, "Rates", [{"rate": rate}], **options)

    first = saved(0.25)
    export_card(notebook, first.id, project / "table.tex", CardOptions())
    paper_with(project, "table.tex")
    same = saved(0.25, supersedes=first.id)
    assert problems(notebook) == {}
    saved(0.75, supersedes=same.id)
    assert list(problems(notebook)) == ["table.tex"]
    library.update(notebook, yes=True)
    assert (problems(notebook), "0.75" in (project / "table.tex").read_text()) == ({}, True)
