"""Of what comes by no path, sentences and cited aggregates go, and rows and copied passages stay."""

import shutil

import pytest
from sharing.test_by_no_path import OPEN, exported, share, staged
from support.private import private  # noqa: F401
from support.steps import PYTHON, write

import carnet as library
from carnet.store.selection import Selection

PATIENTS = "id,arm,age,bp\n" + "".join(
    f"MRN7700{n:02},{('drug', 'placebo')[n % 2]},{30 + n},{110 + n}.50\n" for n in range(40)
)
NOTE = "She said that the pain came back after her brother moved out, and that\nshe has told nobody at work.\n"
COEFFICIENTS = [{"term": "Intercept", "estimate": 80.4321, "se": 1.2}, {"term": "age", "estimate": 0.98, "se": 0.03}]
SENTENCES = [
    "The slope is 0.42",
    "To do\n1. winsorise at 1%, 99%\n2. rerun",
    "b = 0.42, 95% CI [0.31,0.53], F(1,38) = 4.5",
    "## Result\n\nOf 1,204, those on placebo did worse.  Age matters too.\n\n- drug: 12 of 20\n- placebo: 7 of 20",
    "It held in both arms.\n\n| arm | n | mean |\n|---|---|---|\n| drug | 20 | 129.5 |",
]
ROWS = [
    "MRN770007,placebo,37,117.50",
    "          id      arm  age     bp\n7  MRN770007  placebo   37  117.5",
    '[{"id": "MRN770007", "age": 37}]',
    "MRN770007",
]
QUOTATIONS = [
    f"As the file has it: {' '.join(NOTE.split())}",
    'One of them says "the pain came back after her brother moved out", so tell the nurse.',
    "We were told that the pain came back after her brother moved out, and that she has a cat.",
]


@pytest.fixture(autouse=True)
def data(project, private):  # noqa: F811
    write(project, {"data/patients.csv": PATIENTS, "data/note.txt": NOTE})


def goes(study, body):
    study.notebook.has_read_a_pipe = True
    study.add("note", "Piped", body=body)
    return "may repeat" not in exported(study.notebook)


@pytest.mark.parametrize("is_searchable", [True, False])
@pytest.mark.parametrize("body", [*SENTENCES, *ROWS, NOTE, *QUOTATIONS])
def test_sentences_go_and_rows_and_passages_stay(study, project, body, is_searchable):
    if not is_searchable:
        (project / "data/patients.csv").write_bytes(b"PAR1\0\1")
    assert goes(study, body) == (body in SENTENCES)


@pytest.mark.parametrize(
    ("rows", "is_searchable", "is_aggregate"),
    [
        (COEFFICIENTS, True, True),
        (COEFFICIENTS, False, True),
        ([{"arm": "drug", "age": 49.25, "bp": 80.4321}], True, True),
        ([{"id": "MRN770007", "estimate": 80.4321}], True, False),
        ([{"age": 37.0, "bp": 117.5, "residual": 80.4321}], True, False),
        ([{"age": 37, "n": 117.5}, {"age": 38, "n": 118.5}], True, False),
        ([{"age": 37, "bp": 80.4321}], False, False),
        ([{"": name, "age": 80.4321} for name in ("count", "mean", "std")], False, True),
        ([{"dose": n, "response": 80.4321} for n in range(6)], True, True),
        ([{"residual": 80.4321} for _ in range(38)], True, False),
        ([{"patient": n, "slope": 80.4321} for n in range(6)], True, False),
    ],
)
def test_an_aggregate_goes_once_it_is_cited_and_git_asks(study, project, rows, is_searchable, is_aggregate):
    if not is_searchable:
        (project / "data/patients.csv").write_bytes(b"PAR1\0\1")
    share(study.notebook)
    card = library.save_result(study, "Fit", rows, summary="The intercept is 80.4321")
    assert "80.4321" not in exported(study.notebook)
    (project.parent / "0.json").unlink()

    study.add("observation", "Age matters", results=[card.id])

    assert ("80.4321" in exported(study.notebook), "80.4321" in staged(project)) == (is_aggregate, False)


def test_a_sentence_from_a_step_that_read_the_data_goes(study, project):
    script = "n = len(open('data/patients.csv').readlines()); study.add('note', 'Size', body=f'There are {n} lines')"
    write(project, {"fit.py": OPEN + script})
    share(study.notebook)

    library.execute(study, [PYTHON, "fit.py"])

    assert all("There are 41 lines" in text for text in (staged(project), exported(study.notebook)))


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_rows_that_r_pipes_stay_though_they_are_cited(study, project):
    write(
        project, {"all.R": f'write.csv(read.csv("data/patients.csv"), pipe("{PYTHON} -m carnet card - --title All"))'}
    )
    share(study.notebook)

    assert library.execute(study, ["Rscript", "all.R"]).state == "completed"
    [card] = study.notebook.refreshed().select(Selection(kinds=["card"]))
    study.add("observation", "Everyone", results=[card.id])

    assert "MRN7700" in card.model_dump_json()
    assert "MRN7700" not in staged(project) + exported(study.notebook)
