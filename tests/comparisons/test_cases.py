import datetime

import pandas
import pytest

from carnet import comparisons
from carnet.base.errors import BadInput
from carnet.features.comparisons.cases import Template, cases_from_rows, frame_rows

ROW = {
    "q": "Why {q}?",
    "choices": ["red", "green", None],
    "base": {"question": "Who?", "options": [{"text": 1.5}]},
    "place": 1,
    "base.id": "flat",
    "from pandas": "['a', \"b's\"]",
    "from numpy": "['a' 'b']",
}


def filled(text, *rows):
    cases = cases_from_rows(rows or [ROW])
    return Template(text, cases, "It").fill(cases.rows[0])


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("{ Q }", "Why {q}?"),
        ("{choices[0]} {choices[-2]} {choices.1}.{choices[2]}", "red green green."),
        ("{base.question} {base['question']} {base[question]} {base.options[0].text}", "Who? Who? Who? 1.5"),
        ("{base.id} {from pandas[1]}", "flat b's"),
        ("{from numpy[1]} {choices[place]}", "b green"),
        ("{{tone}} {{a[0]}}", "{tone} {a[0]}"),
        (r"\boxed{{q}} \boxed{{{choices[0]}}} \b{base.id}", r"\boxed{q} \boxed{red} \bflat"),
        ('{"a": {"b": {base.id}}}', '{"a": {"b": flat}}'),
    ],
)
def test_a_name_in_braces_is_filled_in(text, sent):
    assert filled(text) == sent


@pytest.mark.parametrize("text", ["{{1, 2}}", "{{1}, {2, {3}}}", r"\boxed{} x^{2}", "{q | q > 0}", "{q: 1}", "} {"])
def test_all_other_braces_are_sent_as_they_are_written(text):
    assert filled(text) == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{options[0]}", "has no column"),
        ("{choices[3]}", "case 1 does not have"),
        ("{base.question[0]}", "case 1 does not have"),
        ("{{ base.question }}", "Write {base.question}"),
        ('{{"a": {{"b": 1}}}}', "one brace or two"),
        (r"\boxed{{}}", "one brace or two"),
        (r"Put it in \boxed{q}", "also a column"),
        ("{q:.2f}", "no formats"),
        ("{{ q | upper }}", "no formats"),
    ],
)
def test_what_is_ambiguous_or_missing_is_refused_but_stays_readable_once_stored(text, cause):
    Template(text, cases_from_rows([ROW]), "It", check=False)

    with pytest.raises(BadInput) as refusal:
        filled(text)

    assert cause in str(refusal.value)


def test_every_case_must_have_the_part_that_is_used():
    with pytest.raises(BadInput, match=r'case 2 does not have.*holds \["a"\]'):
        filled("{c[1]}", {"c": ["a", "b"]}, {"c": ["a"]})


def test_a_data_frame_gives_what_its_cells_show():
    day = datetime.datetime(1969, 7, 14)
    columns = {"n": [4, 5, None], "x": [1.25e-14, 2, None], "day": [day, day, None], "list": [[1], ["a"], None]}
    frame = pandas.DataFrame(columns | {"small": pandas.Series([0.1, 0.2, None], dtype="float32")})

    assert cases_from_rows(frame_rows(frame)).rows == [
        ["4", "1.25e-14", "1969-07-14", "[1]", "0.1"],
        ["5", "2.0", "1969-07-14", '["a"]', "0.2"],
        [""] * 5,
    ]
    assert cases_from_rows(frame[["n"]].to_dict("records")).rows == [["4"], ["5"], [""]]


def test_a_preview_fills_the_first_cases_and_records_nothing(study):
    rows = [{"q": f"Q{number}", "pair": [number, ""], "expected": number} for number in range(5)]
    conditions = {"plain": "{q}", "pushed": {"turns": ["{q}", "Not {pair[0]}{pair[1]}?"], "system": "On {q}"}}
    before = study.entries()

    preview = comparisons.preview(study, pandas.DataFrame(rows), conditions)

    assert (preview.cases, preview.requests, preview.notes) == (5, 15, ["{pair[1]} is empty in 5 of 5 cases."])
    assert [one.case for one in preview.prompts] == [1, 1, 2, 2, 3, 3]
    last = preview.prompts[-1]
    assert (last.condition, last.system, last.turns, last.expected) == ("pushed", "On Q2", ["Q2", "Not 2?"], "2")
    assert study.entries() == before


def test_the_command_previews_and_sends_nothing(carnet, project, quiz):
    shown = carnet("compare", *quiz.arguments("--preview")).stdout

    assert "Case 3, asked\nPrompt: What is 2 + 100?\nExpected: 102\n\n10 cases would make 10 requests." in shown
    assert not quiz.server.requests
    assert not (project / ".carnet").exists()
