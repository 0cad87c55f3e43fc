import csv
import json
import re
from xml.etree import ElementTree

import pytest
from support.quiz import ASK, first_number, saying

import carnet as library
from carnet.views.blocks import Table
from carnet.views.latex import floats, latex_table

comparisons = library.comparisons


@pytest.fixture
def compared(study, quiz):
    return quiz.run(study)


@pytest.mark.parametrize(
    ("filters", "cases"),
    [
        ({"only": "flip"}, [1, 2, 3, 10]),
        ({"only": "wrong-to-right"}, [10]),
        ({"only": "conditions-differ", "where": "KIND=odd"}, [2, 10]),
        ({"where": ["kind~ev", "a=4"]}, [5]),
        ({"only": "unfinished"}, []),
        ({"start": 8, "limit": 1}, [9]),
    ],
)
def test_the_grid_filters_by_flip_and_by_any_column(study, compared, filters, cases):
    assert [row.case for row in comparisons.grid(study.notebook, compared.id, **filters).rows] == cases


def test_the_grid_command_shows_the_answers(carnet, compared):
    shown = carnet("comparisons", "grid", compared.id, "--only", "wrong-to-right").stdout

    assert "[fail; read as “999”] It is 999." in shown
    assert "[pass; read as “109”] It is 109." in shown


def test_a_run_is_shown_with_its_case_counted_from_one_only(carnet, study, compared):
    first = comparisons.rows(study.notebook, compared.id)[0]

    assert set(re.findall(r"case (\d+)", carnet("show", first["run"]).stdout)) == {"1"}


def test_the_data_frame_gives_the_cards_rates(study, compared):
    frame = comparisons.frame(study.notebook, compared.id)

    rates = frame[frame.is_last].groupby("condition").passed.mean()
    assert rates.to_dict() == {tally.name: tally.rate.value for tally in compared.conditions}
    assert len(frame) == 50


def test_cells_stay_text_in_csv_and_stay_exact_in_json_lines(study, project, model_server):
    answers = ["=1+1", " @SUM(A1)", "-4", '+x,"y"\nz']
    model_server.respond = lambda sent: saying(answers[int(sent.json()["messages"][0]["content"])])
    compared = comparisons.run(study, [{"n": n} for n in range(4)], {"=a": "{n}"}, url=model_server.url)

    with comparisons.export(study.notebook, compared.id, "rows.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    lines = comparisons.export(study.notebook, compared.id, "rows.jsonl").read_text().splitlines()

    assert [row["answer"] for row in rows] == ["'=1+1", "' @SUM(A1)", "-4", '\'+x,"y"\nz']
    assert rows[0]["condition"] == "'=a"
    assert [json.loads(line)["answer"] for line in lines] == answers


def test_the_printed_result_names_its_model_its_card_and_a_condition_with_no_answers(carnet, study, quiz):
    quiz.server.respond = lambda sent: saying("100", "length" if b"cut" in sent.body else "stop")

    printed = carnet("compare", *quiz.arguments("--condition", "short=cut {a}")).stdout

    [compared] = study.notebook.entries(kind="comparison")
    assert re.search(rf"^Model: +{compared.design.model}$", printed, re.MULTILINE)
    assert re.search("^short +none scored", printed, re.MULTILINE)
    assert f"Saved as the card {compared.result_id[:8]}" in printed


def test_figures_have_axes(study, compared):
    svg = comparisons.export(study.notebook, compared.id, "figure.svg", figure="differences").read_text()
    pdf = comparisons.export(study.notebook, compared.id, "figure.pdf").read_bytes()

    assert {"Difference from asked, points (95% interval)", "pushback", "0"} <= set(
        ElementTree.fromstring(svg).itertext()
    )
    assert pdf.startswith(b"%PDF")


def test_an_export_leads_back_to_its_comparison_and_its_cases(study, compared):
    table = comparisons.export(study.notebook, compared.id, "table.tex")

    lineage = library.why(study.notebook, table)

    [step] = lineage.steps
    assert step.title == f"Export from the comparison {compared.id[:8]}: table, scored by answer@1"
    assert [lineage.files[arrow.file].path for arrow in step.inputs] == ["sums.csv"]
    assert [link.id for link in study.notebook.get(step.id).links] == [compared.id]
    assert study.notebook.verify().ok


def test_an_export_outside_the_project_is_written_and_said_to_have_no_lineage(carnet, compared, tmp_path):
    exported = carnet("comparisons", "export", compared.id, "--output", tmp_path / "rows.csv")

    assert (exported.returncode, (tmp_path / "rows.csv").exists()) == (0, True)
    assert "`carnet why` will not know it" in exported.stderr


def test_a_comparisons_id_gives_its_card_whose_figure_leads_back_to_it(carnet, study, compared):
    shown = carnet.json("result", compared.id[:8], "--output", "rates.svg")

    assert shown["id"] == compared.result_id
    [step] = library.why(study.notebook, "rates.svg").steps
    assert step.title == f"Export from the card {compared.result_id[:8]}: figure 1"


def test_names_stay_text_in_the_latex_table(carnet, project, study, quiz):
    compared = quiz.run(study, {"[a]_1 & 50%": ASK, r"\input{x}": [ASK, "No, it is not."]}, title="#1 ~")

    carnet.json("comparisons export", compared.id, "--output", "table.tex")

    table = (project / "table.tex").read_text()
    assert r"{[}a]\_1 \& 50\% & 80.0\% (44.4 to 97.5) & 10 &  \\" in table
    assert r"\textbackslash{}input\{x\} & 37.5\% (8.5 to 75.5) & 8 &" in table
    assert r"\caption{\#1 \textasciitilde{}. Pass rate of " + f"{compared.design.model} on 10 cases." in table


def test_the_latex_is_one_table_with_a_plain_caption_and_its_provenance_in_comments(carnet, project, study, quiz):
    quiz.write(12)
    quiz.server.models = models = ["lab/small@0123456789ab", "lab/big"]
    compared = quiz.run(study, model=[{"model": one, "name": one[4:7]} for one in models])
    exported = comparisons.export(study.notebook, compared.id, "table.tex").read_text()
    carnet.json("result", compared.id, "--output", "card.tex")

    for text, source in ((exported, compared.id), ((project / "card.tex").read_text(), compared.result_id)):
        comments, table = text.split("\\begin{table*}")
        assert all(line.startswith("% ") for line in comments.splitlines())
        assert all(said in comments for said in (source, models[0], "answer@1", "The model of"))
        assert (table.count("\\toprule\n"), table.count("\\label{tab:")) == (1, 1)
        assert "\\caption{Pass rate of lab/small, lab/big on 12 cases. Scored by the rule ``answer''.}" in table


def test_a_star_in_the_latex_is_of_the_adjusted_interval(study, quiz):
    quiz.write(20)
    wrong = {"a": 0, "b": 7, "c": 20, "d": 0, "e": 0, "f": 0}
    quiz.server.respond = lambda sent: saying(
        str(999 if first_number(sent) < wrong[sent.json()["messages"][0]["content"][0]] else first_number(sent) + 100)
    )
    compared = quiz.run(study, {name: f"{name}. {ASK}" for name in wrong})

    table = comparisons.export(study.notebook, compared.id, "table.tex").read_text()

    assert [one.name for one in compared.conditions[1:] if one.difference.excludes_zero] == ["b", "c"]
    assert re.findall(r"(?m)^(\w) & .*\^\{\*\}", table) == ["c"]


BOOTSTRAP = "a Bayesian bootstrap with an extreme case added"


@pytest.mark.parametrize(
    ("design", "view", "methods"),
    [
        ({"conditions": {"asked": ASK}}, {}, "Clopper--Pearson for rates"),
        ({"model": ["a", "b"]}, {}, f"Clopper--Pearson for rates; {BOOTSTRAP} for differences and interactions"),
        ({"repeats": 2}, {}, f"{BOOTSTRAP} for rates and differences"),
        ({}, {"cluster": "kind"}, "a Bayesian bootstrap with extreme cases added for rates and differences"),
    ],
)
def test_the_latex_names_the_method_of_each_kind_of_interval(study, quiz, design, view, methods):
    quiz.server.models = design.get("model", ["a"])
    compared = quiz.run(study, **design)

    table = comparisons.export(study.notebook, compared.id, "table.tex", **view).read_text()

    assert f": {methods}." in table.partition("In parentheses are 95")[2]
    assert methods.replace("--", "–") in comparisons.result(study.notebook, compared.id, **view).method


def test_the_latex_says_which_scorer_has_which_intervals(study, compared):
    comparisons.score(study.notebook, compared.id, "length")

    table = comparisons.export(study.notebook, compared.id, "table.tex", scorers=["answer", "length"]).read_text()

    assert f"For answer: Clopper--Pearson for rates; {BOOTSTRAP} for differences." in table
    assert "For length: Student's t for means and differences." in table


def test_a_wide_table_keeps_a_difference_with_its_pairs():
    name, interval = "openai-api/mock/large (tools=false)", "+20.0 (−47.1 to +72.1)"
    rows = [[name, interval, "6", "", "", ""], [name, interval, "6", interval, "(−57.8 to +79.6)", "5"]]
    table = Table(columns=["Condition", "Rate", "Cases", "Difference", "Adjusted", "Pairs"], rows=rows)

    assert "Condition & Difference & Adjusted & Pairs" in floats([table], "Sums.", [])


def test_every_export_takes_any_name_and_holds_no_control_character(carnet, project, study, quiz):
    compared = quiz.run(study, {r"$\xi$": ASK, "red\x1b[31m": ASK}, title='"β" ≥ 1', body="\x1b[2J")

    for name in ("all.html", "all.md"):
        library.export(study, project / name)
    table = comparisons.export(study.notebook, compared.id, "table.tex").read_text()
    figure = comparisons.export(study.notebook, compared.id, "figure.svg", figure="differences").read_text()

    assert r"\caption{``$\beta$'' $\geq$ 1." in table
    assert "\x1b" not in table + (project / "all.md").read_text()
    assert r"Difference from $\xi$" in figure
    assert re.search(r'aria-label="red .31m: 0 \(', figure)


@pytest.mark.parametrize(("name", "cause"), [("sums.csv", "rests on"), ("rows.txt", "gives no format")])
def test_an_export_that_cannot_be_right_is_refused(carnet, project, quiz, compared, name, cause):
    before = quiz.path.read_bytes()

    assert cause in carnet.json("comparisons export", compared.id, "--output", name, status=1)["error"]
    assert (quiz.path.read_bytes(), sorted(path.name for path in project.iterdir())) == (
        before,
        [".carnet", "sums.csv"],
    )


def test_a_redacted_run_leaves_no_text_in_the_grid_or_an_export(study, compared):
    [row] = comparisons.grid(study.notebook, compared.id, only="wrong-to-right").rows

    study.notebook.redact(row.conditions["pushback"][0].exchanges[-1].run)

    assert "It is 109" not in comparisons.grid(study.notebook, compared.id).model_dump_json()
    assert "It is 109" not in str(comparisons.rows(study.notebook, compared.id))


def test_the_tables_of_two_scorers_have_two_labels(notebook, compared):
    comparisons.score(notebook, compared.id, "contains")

    files = [comparisons.export(notebook, compared.id, f"{by}.tex", scorer=by) for by in ("answer", "contains")]

    assert [re.search(r"\\label\{tab:.*-(\w+)\}", file.read_text())[1] for file in files] == ["answer", "contains"]


def test_each_piece_of_a_wide_table_has_the_numbers_that_name_its_rows():
    measures = {f"Measure {number}": "66.7% (22.3 to 95.7)" for number in range(6)}
    rows = [{"Model": kind, "Strength": strength} | measures for kind in ("Changed", "Random") for strength in (1, 2)]

    text = latex_table("Sweep", [Table.of(rows)])

    assert text.count("Changed & 2 &") == text.count("Model & Strength &") == text.count("\\toprule\n") > 1
