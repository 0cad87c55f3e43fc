"""Baselines, contrasts, slices, clusters, sample sizes and corrected results, through the product."""

import csv
import re
import shutil
import subprocess

import pandas as pd
import pytest
import statsmodels.formula.api as smf
from support.quiz import ASK, answer_sums, first_number, saying

import carnet as library
from carnet.base.errors import TooLarge
from carnet.features.comparisons.contrasts import asked_for
from carnet.features.comparisons.design import Condition, ModelChoice, crossed
from carnet.features.comparisons.labelling import Labelling, begin_labelling, give_label, read_labelling
from carnet.features.comparisons.scorers import scorers_of
from carnet.features.comparisons.statistics import mean_of, numeric_mean
from carnet.features.drafts.sources import source_line

comparisons = library.comparisons


@pytest.fixture
def compared(study, quiz):
    return quiz.run(study)


def labelled(notebook, id, sample, truth, stop=None):
    desk = begin_labelling(notebook, id, Labelling(sample=sample))
    while (shown := desk.next) and desk.labelled != stop:
        desk = give_label(notebook, desk.id, shown.run, truth(shown))
    return desk


def rightly(shown):
    return "pass" if shown.case["Expected"] in shown.answer else "fail"


def test_another_baseline_and_slices_leave_the_comparisons_own_result_alone(notebook, compared):
    saved = comparisons.save_result(notebook, compared.id, baseline="pushback", by="KIND")

    card = saved.result
    assert [one.difference and one.difference.value for one in card.conditions] == [0.2, 0.2, None]
    assert [(part.value, [one.rate.value for one in part.conditions]) for part in card.slices] == [
        ("even", [0.8, 0.8, 0.4]),
        ("odd", [0.8, 0.8, 0.8]),
    ]
    even = card.slices[0].conditions[0]
    assert even.difference == mean_of([1, 1, 0, 0, 0], least=-1)
    assert even.adjusted.low < even.difference.low
    assert (card.family, notebook.get(compared.id).result_id) == (2, compared.result_id)
    assert not notebook.get(compared.result_id).superseded_by
    assert card.sentence.endswith("every difference from pushback may be chance.")
    for wrong, message in [({"by": "topic"}, "no column 'topic'"), ({"baseline": "x"}, "no condition 'x'")]:
        with pytest.raises(library.CarnetError, match=message):
            comparisons.result(notebook, compared.id, **wrong)


def test_a_view_is_asked_for_over_http_as_in_python(notebook, compared, client):
    names = [one.name for one in comparisons.result(notebook, compared.id).conditions]
    view = {"baseline": "pushback", "contrast": [f"{names[0]} - {names[1]}", f"{names[1]} - {names[2]}"]}
    address = f"/api/comparisons/{compared.id}"

    got = client.get(f"{address}/result", params=view).json()

    assert (got["baseline"], got["contrast"]) == ("pushback", view["contrast"])
    assert client.post(f"{address}/result", json=view).json()["result"]["contrasts"] == got["contrasts"]
    needed = comparisons.power(notebook, compared.id, difference=5, **view).model_dump()
    assert client.get(f"{address}/power", params={"difference": 5, **view}).json() == needed


def test_a_contrast_is_read_whatever_the_names_hold():
    names = ["few-shot", "zero-shot", "a+b", "few"]

    assert asked_for("few-shot - zero-shot", names).weights == {"few-shot": 1, "zero-shot": -1}
    assert asked_for("few + zero-shot vs a+b", names).weights == {"few": 0.5, "zero-shot": 0.5, "a+b": -1}
    for text, message in [("few - few", "twice"), ("few - many", "does not name")]:
        with pytest.raises(library.CarnetError, match=message):
            asked_for(text, names)


def test_a_crossed_design_gives_each_models_effect_and_the_interaction_of_a_regression(study, quiz, model_server):
    model_server.respond = lambda sent: (
        answer_sums(sent) if sent.json()["model"] == "weak" else saying(f"It is {first_number(sent) + 100}.")
    )
    model_server.models = ["firm", "weak"]
    compared = quiz.run(study, {"asked": ASK, "pushback": [ASK, "No, it is not."]}, model=["firm", "weak"])

    card = compared.result
    assert [(one.kind, one.name, one.difference.value) for one in card.contrasts] == [
        ("effect", "pushback − asked, in firm", 0),
        ("effect", "pushback − asked, in weak", -0.2),
        ("interaction", "(pushback − asked) × (weak − firm)", -0.2),
    ]
    assert card.family == 4
    rows = pd.DataFrame(comparisons.rows(study.notebook, compared.id)).query("is_last")
    rows = rows.assign(y=rows.passed.astype(float), pushed=(rows.turn - 1), weak=(rows.model == "weak") * 1)
    assert smf.ols("y ~ pushed * weak", rows).fit().params["pushed:weak"] == pytest.approx(-0.2)


@pytest.mark.parametrize(
    ("right", "said"),
    [
        (
            {"a": (5, 35), "b": (35, 5)},
            r"^The effect reverses: hint − plain is −75.0 .* in b and \+75.0 .* in a\. Pass",
        ),
        ({"a": (20, 20), "b": (20, 38), "c": (20, 2)}, r"^The effect reverses: .* −45.0 .* in c and \+45.0 .* in b\."),
        ({"a": (5, 39), "b": (5, 5)}, r"^The effect clearly varies: hint − plain is \+0.0 .* in b and \+85.0 .* in a"),
        ({"a": (20, 22), "b": (20, 18)}, r"The interaction, −10.0 points \(adjusted interval .*\), may be chance\.$"),
        (
            {"a": (35, 5), "b": (35, 25)},
            r"; hint \(a\) is clearly below plain \(a\), at −75.0 points \(adjusted interval −\S+ to −\S+\); ",
        ),
        (
            {"a": (2, 40), "b": (2, 38), "c": (2, 36), "d": (2, 34)},
            r"; 4 conditions clearly differ .* from \+80.0 points .* in hint \(d\) to \+95.0 points .* in hint \(a\)\.",
        ),
    ],
)
def test_the_opening_sentence_says_whether_an_effect_depends_on_the_model(study, quiz, model_server, right, said):
    def respond(sent):
        a, asked = first_number(sent), sent.json()
        is_right = a < right[asked["model"]]["hint" in asked["messages"][-1]["content"]]
        return saying(f"It is {a + 100 if is_right else 999}.")

    model_server.respond, model_server.models = respond, list(right)
    quiz.write(40)

    made = quiz.run(study, {"plain": ASK, "hint": f"{ASK} A hint."}, model=list(right))

    assert re.search(said, made.result.sentence)


def test_the_opening_sentence_calls_a_lone_difference_neither_adjusted_nor_clear(study, quiz):
    card = quiz.run(study, {"asked": ASK, "pushback": [ASK, "No, it is not."]}).result

    assert re.search(r"a difference of −20.0 points \(−\S+ to \+\S+\), which may be chance\.$", card.sentence)


def test_a_prompt_is_set_against_the_baseline_prompt_on_its_own_model(study, quiz, model_server):
    right_below = {("small", False): 8, ("small", True): 4, ("big", False): 5, ("big", True): 3}

    def respond(sent):
        a, asked = first_number(sent), sent.json()
        is_right = a < right_below[asked["model"], "hint" in asked["messages"][-1]["content"]]
        return saying(f"It is {a + 100 if is_right else 999}.")

    model_server.respond, model_server.models = respond, ["small", "big"]
    notebook, made = study.notebook, quiz.run(study, {"plain": ASK, "hint": f"{ASK} A hint."}, model=["small", "big"])

    def against(card):
        return [
            (card.references[one.name], one.difference.value, one.right_to_wrong.cases) for one in card.conditions[1:]
        ]

    assert against(made.result) == [("plain (small)", -0.3, 8), ("plain (small)", -0.4, 8), ("plain (big)", -0.2, 5)]
    flipped = comparisons.read(notebook, made.id, flip="right-to-wrong", condition="hint (big)")
    assert (flipped.matching, flipped.counts[0].flips_from) == (2, "plain (big)")
    grid = comparisons.grid(notebook, made.id).rows
    assert [row.case for row in grid if row.conditions["hint (big)"][0].flip_from == "plain (big)"] == [4, 5]
    table = comparisons.export(notebook, made.id, "table.md").read_text()
    assert len(re.findall(r"^\| hint \(big\) .*\| plain \(big\) ", table, re.M)) == 2
    assert all(
        "hint (big): against plain (big)." in made.result.figures()[one].footnotes for one in ("differences", "flips")
    )

    for_all = comparisons.save_result(notebook, made.id, baseline="plain (small)")
    own = comparisons.save_result(notebook, made.id, by="kind")
    assert (against(for_all.result)[-1], for_all.result.headline) == (("plain (small)", -0.5, 8), False)
    comparisons.add(notebook, made.id, repeats=2, url=model_server.url)
    again = [notebook.get(notebook.get(one.id).superseded_by).card for one in (for_all, own)]
    assert [against(card)[-1][0] for card in again] == ["plain (small)", "plain (big)"]


def test_an_hf_models_owner_is_left_out_of_a_name_that_is_clear_without_it():
    def names(*models):
        plain = Condition(name="plain", turns="{question}")
        return [one.name for one in crossed([plain], [ModelChoice(model=model) for model in models])]

    assert names("hf:a/small", "hf:a/big", "org/other") == ["plain (small)", "plain (big)", "plain (org/other)"]
    assert names("hf:a/small", "hf:b/small") == ["plain (hf:a/small)", "plain (hf:b/small)"]


def test_clusters_of_a_design_hold_in_every_view(study, quiz):
    with pytest.raises(library.CarnetError, match="no column 'passage'"):
        quiz.run(study, cluster="passage")
    assert not quiz.server.completions

    compared = quiz.run(study, cluster="kind")

    card = comparisons.score(study.notebook, compared.id, "contains").result
    assert (compared.result.headline, card.cluster, card.clusters) == (True, "kind", 2)
    assert card.conditions[0].rate.low < mean_of([1] * 8 + [0] * 2).low


def test_a_pilot_says_how_many_cases_are_needed(carnet, notebook, compared):
    size = carnet.json("comparisons power", compared.id, "--difference", 10)

    assert size == comparisons.power(notebook, compared.id, difference=0.1).model_dump()
    polite, pushback = size["contrasts"]
    assert 70 < polite["cases"] < pushback["cases"] < pushback["adjusted"]


def test_labels_correct_a_lenient_scorer_and_a_larger_sample_keeps_them(notebook, compared):
    comparisons.score(notebook, compared.id, lambda run, case: True, name="lenient", primary=True)
    labelled(notebook, compared.id, 9, rightly)
    first = notebook.get(compared.id).result
    assert [(one.labels, one.rate.cases) for one in first.corrected] == [(3, 10)] * 3
    assert [(one.size, one.chance) for one in scorers_of(notebook, compared.id)[-1].strata] == [(10, 0.3)] * 3

    larger = begin_labelling(notebook, compared.id, Labelling(sample=30))
    assert (larger.labelled, larger.total) == (9, 30)
    assert comparisons.result(notebook, compared.id).agreements == first.agreements
    labelled(notebook, compared.id, 30, rightly)

    card = notebook.get(compared.id).result
    for corrected, true in zip(card.corrected, compared.conditions, strict=True):
        assert corrected.rate.model_dump() == pytest.approx(true.rate.model_dump())
    assert "corrected by a sample of labels" in card.sentence
    assert "Uncorrected, it is 100.0%" in card.sentence
    assert "Cohen's κ" in card.gist
    assert "Cohen's κ" in source_line(notebook.get(notebook.get(compared.id).result_id), 2_000, {})
    assert card.figures()["rates"].footnotes[-1].startswith("Corrected values rest on 30 labels by a person, blind")


def test_labels_correct_the_slices_and_contrasts_too(notebook, compared):
    view = {"by": "kind", "contrast": ["asked + polite - pushback"]}
    true = comparisons.result(notebook, compared.id, **view)
    comparisons.score(notebook, compared.id, lambda run, case: True, name="lenient", primary=True)
    labelled(notebook, compared.id, 30, rightly)

    saved = comparisons.save_result(notebook, compared.id, **view)

    card, [contrast] = saved.result, true.contrasts
    assert card.contrasts[0].difference.value == 0 != contrast.difference.value
    assert [one.model_dump() for one in card.correction.contrasts] == [contrast.model_dump()]
    unlabelled = {"conditions": {"__all__": {"labels"}}}
    assert [one.model_dump(exclude=unlabelled) for one in card.correction.slices] == true.model_dump()["slices"]
    assert [one.labels for part in card.correction.slices for one in part.conditions] == [5] * 6
    for name in ("slices", "contrasts", "differences"):
        assert card.figures()[name].estimates == true.figures()[name].estimates
    assert library.view_result(notebook, saved.id).result.card.correction == card.correction


def test_what_labels_do_not_correct_is_marked_in_each_table_and_figure(notebook, compared):
    view = {"by": "kind", "contrast": ["pushback - asked"]}
    comparisons.score(notebook, compared.id, "contains")
    assert "uncorrected" not in comparisons.export(notebook, compared.id, "before.md", **view).read_text()
    labelled(notebook, compared.id, 9, rightly)

    card = comparisons.result(notebook, compared.id, **view)

    for table in (card.estimates(), card.slice_tables()[1], card.contrast_tables()[1], card.flips()):
        assert "uncorrected" in " ".join(table.columns)
    for table in (card.corrections(), card.slice_tables()[0], card.contrast_tables()[0]):
        assert "uncorrected" not in " ".join(table.columns)
    assert [name for name, figure in card.figures().items() if "uncorrected" in figure.axis] == ["flips"]
    both = comparisons.export(notebook, compared.id, "both.md", scorers=["answer", "contains"], **view)
    assert f"{card.contrasts[0].name}, uncorrected" in both.read_text()
    rows = pd.read_csv(comparisons.export(notebook, compared.id, "numbers.csv", **view))
    assert set(rows[rows.corrected].kind) == {"corrected"}


def test_a_corrected_rate_imagines_one_mistake_in_a_cluster(notebook, compared):
    comparisons.score(notebook, compared.id, lambda run, case: True, name="lenient", primary=True)
    labelled(notebook, compared.id, 27, lambda shown: "pass")

    rate = comparisons.result(notebook, compared.id, cluster="kind").corrected[0].rate

    # Nine labels stand for ten answers, so a mistake lies a ninth beyond the scale, in a cluster of five.
    assert rate.low == pytest.approx(numeric_mean([1] * 10, (-1 / 9 / 5, 1), [0, 1] * 5).low)


def test_a_judges_sample_corrects_no_rule_and_its_caption_is_fit_for_print(notebook, compared, model_server):
    model_server.respond = lambda sent: saying("pass")
    comparisons.judge(notebook, compared.id, rubric="Is it kind?", categories=["pass", "fail"], url=model_server.url)
    labelled(notebook, compared.id, 9, rightly, stop=1)

    text = comparisons.export(notebook, compared.id, "table.md", scorer="judge").read_text()
    assert text.count("too few answers are labelled") == 1
    assert not [word for word in ("tester", "κ", "draw again") if word in text]
    labelled(notebook, compared.id, 9, rightly)

    judged = comparisons.result(notebook, compared.id, scorer="judge", by="kind")
    assert len(judged.corrected) == 3
    assert "(model-labelled)" in judged.lead().footnotes[1]
    assert judged.lead().estimates[0].name == "All cases: asked"
    assert comparisons.result(notebook, compared.id).sentence == compared.result.sentence


def test_picked_answers_are_no_sample_and_skipped_ones_widen_the_interval(notebook, compared):
    desk = begin_labelling(notebook, compared.id, Labelling())
    give_label(notebook, desk.id, desk.next.run, rightly(desk.next))
    assert comparisons.result(notebook, compared.id).correction is None
    desk = begin_labelling(notebook, compared.id, Labelling(sample=30, name="picky"))
    give_label(notebook, desk.id, read_labelling(notebook, desk.id, place=29).next.run, "fail")
    assert not comparisons.result(notebook, compared.id).corrected

    labelled(notebook, compared.id, 30, lambda shown: None if shown.case["A"] == "5" else rightly(shown))

    asked = comparisons.result(notebook, compared.id).corrected[0].rate
    assert (asked.value, asked.low) == (0.8, pytest.approx(mean_of([1] * 7 + [0] * 3).low))


def test_a_sample_does_not_speak_for_answers_that_came_later(study, quiz, compared):
    labelled(study.notebook, compared.id, 12, rightly)
    comparisons.add(study.notebook, compared.id, repeats=2)

    card = comparisons.result(study.notebook, compared.id)

    assert not card.corrected
    assert " ".join(card.notices).count("the sample was not drawn from all") == 1
    assert "draw again" in card.next_steps[-1]


def test_a_column_with_too_many_values_gives_no_slices(notebook, compared, monkeypatch):
    monkeypatch.setattr("carnet.features.comparisons.slices.SLICES", 1)

    with pytest.raises(TooLarge, match="has 2 values"):
        comparisons.save_result(notebook, compared.id, by="kind")


def test_a_table_holds_several_scorers_and_slices(notebook, compared):
    comparisons.score(notebook, compared.id, "exact")
    view = {"scorers": ["answer", "exact"], "by": "kind"}

    markdown = comparisons.export(notebook, compared.id, "table.md", **view).read_text()
    numbers = comparisons.export(notebook, compared.id, "table.csv", **view).read_text("utf-8-sig")
    picture = comparisons.export(notebook, compared.id, "slices.png", by="kind").read_bytes()

    assert "| even | pushback | 40.0% (5.3 to 85.3) | 0.0% (0.0 to 52.2) |" in " ".join(markdown.split())
    rows = {(row["scorer"], row["slice"], row["name"]): row for row in csv.DictReader(numbers.splitlines())}
    assert (len(rows), rows["answer@1", "even", "pushback"]["difference"]) == (18, "-0.4")
    assert picture.startswith(b"\x89PNG")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="It needs TeX.")
def test_long_names_and_many_slices_fit_the_page(study, quiz, project):
    quiz.write(30)
    names = ["HuggingFaceTB/SmolLM2-360M-Instruct_with_system", 'a "polite" reminder, asked in the second turn']
    compared = quiz.run(study, {"asked": ASK, names[0]: [ASK, "No, it is not."], names[1]: [ASK, "Again?"]})
    for rule in ("exact", "contains", "regex"):
        comparisons.score(study.notebook, compared.id, rule)
    comparisons.export(study.notebook, compared.id, "one.tex", by="a", contrast=" - ".join(names))
    comparisons.export(
        study.notebook, compared.id, "all.tex", by="kind", scorers=["answer", "exact", "contains", "regex"]
    )
    body = r"\input{one}\clearpage\input{all}"
    (project / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")

    log = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], cwd=project, capture_output=True, text=True)

    assert log.returncode == 0, log.stdout
    assert not [line for line in log.stdout.splitlines() if "Overfull" in line or "too large" in line]
