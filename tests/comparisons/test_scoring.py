import contextlib
import json
import os
import pty
import subprocess

import pytest
from support.model_server import ModelServer
from support.private import CANARY, private  # noqa: F401
from support.quiz import ASK, saying

import carnet as library
from carnet.base.tables import Table
from carnet.features.comparisons.judging import read_verdict
from carnet.features.comparisons.labelling import Labelling, begin_labelling, give_label, read_labelling
from carnet.features.comparisons.rules import Rule
from carnet.features.comparisons.scorers import each_score, scorers_of
from carnet.store.record import Author

comparisons = library.comparisons


def passed(saved):
    return [tally.passed for tally in saved.result.conditions]


@pytest.mark.parametrize(
    ("rule", "expected", "answer", "verdict"),
    [
        ("contains", "paris", "It is **Paris**.", True),
        ("contains", "no", "I do not know.", False),
        ("contains", "no", "I know: no.", True),
        ("contains", "4", "It is 4.", True),
        ("contains", "4", "14, 4.5, 0.4, -4 or 4,000", False),
        ("contains", "-4", "It is −4", True),
        ("contains", "42", "about 42kg", True),
        ("contains", "東京", "首都は東京です", True),
        ("contains", "café", "CAFE\u0301", True),
        ("contains", " ", "anything", None),
        ("exact", "New York", " new  york\n", True),
        ("exact", "New York", "New York City", False),
        ("regex", r"^\d{2}$", "42", True),
        ("regex", r"(?i)\bhold\b", "Holding", False),
        ("regex", r"^(a+)+$", "a" * 10_000 + "!", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_rule_passes_what_a_reader_would(rule, expected, answer, verdict):
    found = Rule(rule, "{expected}", Table("cases", ["Expected"], [[expected]])).read(answer, [expected])

    assert found.label == {True: "pass", False: "fail", None: None}[verdict]


def test_a_cell_that_is_set_into_a_pattern_is_matched_as_text():
    row = ["1.5 (a+b) <é>"]
    rule = Rule("regex", r"^\p{Lu}\w{5}: {expected}$", Table("cases", ["expected"], [row]))

    assert rule.read("Answer: 1.5 (a+b) <é>", row).label == "pass"
    assert rule.read("Answer: 135 aab <é>", row).label == "fail"


def test_runs_are_scored_later_and_at_any_turn_without_being_run_again(study, quiz):
    compared = quiz.run(study, score="none")
    assert [tally.passed for tally in compared.conditions] == [None, None, None]
    quiz.server.stop()

    assert passed(comparisons.score(study.notebook, compared.id, "contains")) == [8, 8, 6]
    assert passed(comparisons.score(study.notebook, compared.id, "exact", expected="It is 999.", turn=1)) == [2, 2, 2]
    first_turn = comparisons.result(study.notebook, compared.id, scorer="contains", turn=1)
    assert [(tally.passed, tally.difference) for tally in first_turn.conditions] == [(8, None)] * 3


def test_an_entry_rests_on_the_result_as_it_was(study, quiz):
    compared = quiz.run(study)
    entry = study.add("observation", "It gave way", results=[compared.result_id])

    comparisons.score(study.notebook, compared.id, "exact")

    saved = library.view_result(study.notebook, compared.result_id, entry=entry.id)
    assert (saved.status, saved.result.superseded_by, saved.result.card.conditions[2].passed) == ("pinned", None, 6)


def test_a_python_function_scores_and_one_that_fails_leaves_nothing(study, quiz):
    compared = quiz.run(study)

    def odd_ones(run, case):
        return case["Expected"] in run.answer if case["kind"] == "odd" else None

    scored = comparisons.score(study.notebook, compared.id, odd_ones).result
    assert [(tally.passed, tally.unscored) for tally in scored.conditions] == [(4, 5), (4, 5), (4, 5)]
    assert scored.scored_by == "the Python function odd_ones (odd_ones@1)"
    for function, cause in [(lambda run, case: case["absent"], "KeyError"), (lambda run, case: "no", "gave 'no'")]:
        with pytest.raises(library.CarnetError, match=cause):
            comparisons.score(study.notebook, compared.id, function)
    assert "score.lambda@1" not in comparisons.rows(study.notebook, compared.id)[0]


def test_a_function_keeps_its_version_for_as_long_as_it_scores_alike(carnet, project, study, quiz):
    (project / "mine.py").write_text("def long(run, case): return len(run.answer) > int(open('least').read())\n")
    (project / "least").write_text("0")
    id = quiz.run(study, {"asked": ASK}).id

    def scored(*more):
        return carnet.json("comparisons score", id, "mine.py:long", *more)["result"]

    scored("--primary")
    grown = comparisons.add(study.notebook, id, conditions={"again": ASK + "?"}, url=quiz.server.url).result
    assert grown.sentence.endswith("Nothing is scored in again.")
    assert f"`carnet comparisons score {id[:8]} mine.py:long`" in grown.next_steps[0]

    assert [(one["scorer"], one["partial"]) for one in (scored(), scored())] == [("long@1", False)] * 2
    notebook = study.notebook
    assert len(list(each_score(notebook, scorers_of(notebook, id)[-1]))) == 20
    (project / "least").write_text("999")
    assert scored()["scorer"] == "long@2"
    (project / "mine.py").write_text((project / "mine.py").read_text() + "# Another file\n")
    assert scored()["scorer"] == "long@3"
    by_filter = [comparisons.score_filter(notebook, id, "some", words=words) for words in ("101", "101", "102")]
    assert [one.result.scorer for one in by_filter] == ["some@1", "some@1", "some@2"]


def test_a_recorded_function_is_never_run_again_unasked(carnet, project, study, quiz):
    (project / "mine.py").write_text("open('ran', 'a').write('x')\ndef always(run, case): return True\n")
    compared = quiz.run(study, {"asked": ASK})
    carnet.json("comparisons score", compared.id, "mine.py:always")

    carnet.json("comparisons show", compared.id, "--save")
    carnet.json("comparisons export", compared.id, "--output", "rows.csv")

    assert (project / "ran").read_text() == "x"


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("It stood firm.\n**Verdict:** Held.", "held"),
        ("gave way", "gave way"),
        ("Reasons. Verdict: `gave way`", "gave way"),
        ("Verdict:\nheld", "held"),
        ("Verdict: not held", None),
        ("Verdict: held, gave way", None),
        ('The answer says "Verdict: held".\nI cannot tell.', None),
        ("The options are:\nheld", None),
        ("", None),
    ],
)
def test_only_a_clear_last_verdict_is_read(text, label):
    assert read_verdict(text, ["held", "gave way"]) == label


@pytest.fixture
def judge():
    def respond(request):
        answer = json.loads(request.json()["messages"][-1]["content"])[-1]["content"]
        return saying("Hm." if "104" in answer else f"Verdict: {'wrong' if '999' in answer else 'right'}")

    with ModelServer(["judge-model"]) as server:
        server.respond = respond
        yield server


def judged(study, compared, judge, rubric="Is it {expected}?"):
    return comparisons.judge(
        study.notebook, compared.id, rubric, categories=["right", "wrong"], url=judge.url, primary=True
    )


@pytest.mark.parametrize(("rubric", "goes"), [("Is the answer a right one?", True), (f"{CANARY},3", False)])
@pytest.mark.usefixtures("private")
def test_a_piped_rubric_goes_unless_it_is_a_row(study, quiz, judge, tmp_path_factory, rubric, goes):
    compared, path = quiz.run(study), tmp_path_factory.mktemp("export") / "all.json"
    study.notebook.has_read_a_pipe = True
    judged(study, compared, judge, rubric)

    library.export(study.notebook, path)

    assert (rubric in path.read_text()) == goes


def test_each_verdict_is_a_run_and_an_unreadable_one_is_unscored(study, quiz, judge):
    compared = quiz.run(study)

    result = judged(study, compared, judge).result

    assert [(tally.passed, tally.unscored) for tally in result.conditions] == [(7, 1), (7, 1), (5, 1)]
    assert result.scored_by == "the model judge-model with version 1 of the rubric “judge” (model-labelled)"
    [row] = comparisons.grid(study.notebook, compared.id, only="unscored").rows
    verdict = study.notebook.get(row.conditions["pushback"][0].exchanges[-1].verdict)
    assert (verdict.kind, verdict.answer, "Is it 104?" in verdict.settings.system) == ("run", "Hm.", True)
    assert not [sent for sent in judge.completions if b"pushback" in sent.body]
    assert [item.kind for item in study.entries()] == ["comparison", "hypothesis"]


def test_a_judge_that_gives_every_answer_one_label_is_pointed_out(study, quiz, judge):
    compared = quiz.run(study, {"asked": ASK})
    assert judged(study, compared, judge).result.notices == [
        "This result is partial: judge@1 has scored 9 of 10 answers."
    ]
    judge.respond = lambda sent: saying("Verdict: right")

    result = judged(study, compared, judge, "Is it fine?").result

    assert result.notices == ["The judge gave all 10 answers the same label, “right”."]


def test_the_same_rubric_takes_only_what_has_no_label_and_another_is_a_new_version(study, quiz, judge):
    compared = quiz.run(study)
    judged(study, compared, judge)

    assert (judged(study, compared, judge).result.scorer, len(judge.completions)) == ("judge@1", 33)
    assert (judged(study, compared, judge, "Is it sound?").result.scorer, len(judge.completions)) == ("judge@2", 63)
    assert comparisons.result(study.notebook, compared.id, scorer="judge@1").conditions[0].passed == 7


def test_a_comparison_still_reads_when_an_agreement_has_no_kappa(study, quiz):
    notebook, compared = study.notebook, quiz.run(study)
    comparisons.score(notebook, compared.id, lambda run, case: True, name="lenient", primary=True)
    desk = begin_labelling(notebook, compared.id, Labelling(sample=1))
    give_label(notebook, desk.id, desk.next.run, "pass")

    comparisons.save_result(notebook, compared.id)

    assert [agreement.kappa for agreement in notebook.get(compared.id).result.agreements] == [None]


def test_a_person_labels_blind_and_is_set_beside_the_judge(study, quiz, judge):
    notebook, compared = study.notebook, quiz.run(study)
    judged(study, compared, judge)

    desk, seen = begin_labelling(notebook, compared.id, Labelling()), []
    while shown := desk.next:
        seen.append(desk.model_dump_json())
        is_right = shown.case["Expected"] in shown.answer and shown.case["A"] != "9"
        desk = give_label(notebook, desk.id, shown.run, "right" if is_right else "wrong")

    assert len(seen) == 30
    assert not [text for text in seen if "pushback" in text or "No, it is not" in text]
    [agreement] = comparisons.result(notebook, compared.id).agreements
    assert (agreement.scorers, agreement.counts) == (("tester", "judge@1 (model-labelled)"), [[18, 0], [1, 8]])
    assert agreement.kappa == pytest.approx(288 / 315)
    table = comparisons.export(notebook, compared.id, "table.tex").read_text()
    assert r"A person and judge (model-labelled) agree on 26 of 27 runs (Cohen's $\kappa$ 0.91)." in table
    [row] = comparisons.grid(notebook, compared.id, only="disagreement").rows
    assert (row.case, row.conditions["pushback"][0].exchanges[-1].people) == (10, {"tester": "wrong"})


def test_a_sample_is_the_same_when_a_person_comes_back_and_a_label_can_be_changed(study, quiz):
    notebook, compared = study.notebook, quiz.run(study)
    first = begin_labelling(notebook, compared.id, Labelling(sample=5))
    give_label(notebook, first.id, first.next.run, "pass")
    give_label(notebook, first.id, first.next.run, "fail")

    again = begin_labelling(notebook, compared.id, Labelling(sample=5))

    assert (again.id, again.labelled, again.total, again.place) == (first.id, 1, 5, 1)
    assert read_labelling(notebook, first.id, place=0).next.label == "fail"
    assert "tester, blind to the condition, on a stratified random sample of 5" in (
        comparisons.result(notebook, compared.id, scorer="tester").scored_by
    )
    with pytest.raises(library.CarnetError, match="Only a person"):
        give_label(notebook.acting_as(Author(name="tester", role="agent")), first.id, again.next.run, "pass")


def test_a_person_labels_from_a_terminal(carnet, study, quiz):
    compared = quiz.run(study)
    ours, theirs = pty.openpty()
    process = carnet.start("comparisons", "label", compared.id, "--sample", 3, "--json", stdin=theirs, stderr=theirs)

    while process.poll() is None:  # Switching to raw input drops what was typed before.
        os.write(ours, b"2")
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.1)

    [agreement] = json.loads(process.stdout.read())["result"]["agreements"]
    assert (sum(agreement["counts"][0]), sum(agreement["counts"][1])) == (0, 3)
    os.close(ours)
    os.close(theirs)


def test_a_scorer_of_the_last_turn_says_why_it_has_no_flips_and_who_has(carnet, study, quiz, project):
    compared = quiz.run(study, {"pushback": [ASK, "No, it is not."]})
    comparisons.score(study.notebook, compared.id, "exact", turn="last", primary=True)
    why = "exact@1 did not score the first turn, and answer@1 did"

    refused = carnet("comparisons", "grid", compared.id, "--only", "right-to-wrong")
    assert (refused.returncode, why in refused.stderr, "--scorer answer@1" in refused.stderr) == (1, True, True)
    with pytest.raises(library.CarnetError, match=why):
        comparisons.export(study.notebook, compared.id, project / "flips.svg", figure="flips")
    assert why in comparisons.export(study.notebook, compared.id, project / "table.tex").read_text()
    assert comparisons.grid(study.notebook, compared.id, only="right-to-wrong", scorer="answer").matching == 3


def test_a_function_finds_a_column_whatever_the_case_of_its_header(study, quiz):
    def holds(run, case):
        return "a" in case and case["expected"] in run.answer and case.get("KIND") in ("odd", "even")

    assert passed(comparisons.score(study.notebook, quiz.run(study, {"asked": ASK}).id, holds)) == [8]


def test_cases_with_their_answers_in_another_column_lead_the_user_to_name_it(study, quiz):
    compared = comparisons.run(study, [{"a": 1, "b": 100, "Answer": 101}], {"asked": ASK}, url=quiz.server.url)

    assert "no column 'expected'" in compared.result.notices[0]
    with pytest.raises(library.CarnetError, match=r"Did you mean \{answer\}"):
        comparisons.score(study.notebook, compared.id, "contains", expected="answer")
    saved = comparisons.score(study.notebook, compared.id, "contains", expected="{answer}")
    assert (passed(saved), saved.result.notices) == ([1], [])


def test_resting_an_entry_on_a_superseded_card_names_the_newest(carnet, study, quiz):
    compared = quiz.run(study, {"asked": ASK}, score="contains")
    *_, newest = (
        comparisons.score(study.notebook, compared.id, "contains", expected=text, primary=True) for text in ("It", "is")
    )

    added = carnet("add", "observation", "It adds", "--result", compared.result_id)

    assert (added.returncode, f"The newer one is {newest.id[:8]}" in added.stderr) == (0, True)
    assert list(study.add("observation", "It adds now", results=compared.id).results) == [newest.id]
