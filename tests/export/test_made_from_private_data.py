"""Which of the files that a step made from private data leave, and what the person is told of them."""

import json
import pickle

import pytest
from support.findings import package  # noqa: F401
from support.private import CANARY, private, run  # noqa: F401
from support.steps import write

import carnet as library
from carnet.core.made_files import is_aggregate, is_viewable, repeated_in

pytestmark = pytest.mark.usefixtures("private")
PEOPLE = [{"id": f"P{n:03}", "age": 30 + n, "bp": 110 + n * 7 % 31} for n in range(40)]
FIT = """import json, pickle
rows = open("data/p.csv").read()
pickle.dump(rows, open("model.pkl", "wb"))
open("rows.csv", "w").write(rows.replace(",", ", "))
json.dump({"slope": 0.548, "n": 3}, open("stats.json", "w"))
json.dump({"slope": 0.548, "people": rows.split()[1].split(",")}, open("all.json", "w"))
"""


def as_csv(rows):
    return "\n".join(",".join(map(str, row)) for row in [rows[0], *(row.values() for row in rows)])


@pytest.fixture
def fitted(study, project, private):  # noqa: F811
    write(project, {"fit.py": FIT})
    run(study, "fit.py")


def cite(study, *paths):
    return study.add("observation", "Fitted", cite=paths, supports=study.hypothesis.id)


@pytest.mark.usefixtures("fitted")
def test_a_cited_saved_object_stays_in_every_version_until_it_is_included(study, project, package, tmp_path):  # noqa: F811
    cite(study, "model.pkl")
    write(project, {"data/p.csv": f"name,score\n{CANARY},4\n"})
    run(study, "fit.py")
    cite(study, "model.pkl")

    assert package().holding(CANARY) == []
    for name in ("a.zip", "a.eln"):
        exported = library.export(study, tmp_path / name)
        assert [file.reason for file in exported.held_back if file.path == "model.pkl"] == ["saved-object"] * 2
    assert len(package(include=["model.pkl"]).holding(CANARY)) == 2


@pytest.mark.usefixtures("fitted")
def test_what_goes_because_it_is_cited_is_named_first(study, notebook, project, carnet, client, package):  # noqa: F811
    entry = cite(study, "rows.csv", "stats.json")
    told = {
        "rows.csv": "It repeats rows of data/p.csv, which is private.",
        "stats.json": "It was made from data/p.csv, which is private.",
    }
    write(project, {"data/p.csv": "name,score\n"})  # What counts is the version that the step read.

    preview = library.package(notebook, entry.id, output=project / "p.zip").preview
    gaps = next(block for block in preview.blocks if block.block == "table")
    assert gaps.rows[:2] == [["Private data", f"{name}: included as cited. {why}"] for name, why in told.items()]
    assert preview.acknowledgements["rows"].endswith(": rows.csv.")
    built = package(entry.id)
    for text in (built.missing, built.text("index.html").partition('id="missing"')[2]):
        assert text.index("data/p.csv: excluded") < text.index("stats.json: included")

    goes = client.get("/api/export/listing?format=eln").json()["goes"]
    assert {file["path"]: file["why"] for file in goes if file["made_from"]} == told
    page = client.get("/exchange/listing?format=zip").text
    assert 'value="rows.csv"' not in page
    for said in (page, carnet("export", "--study", study.id, "-o", "a.zip").stderr):
        assert said.index(told["rows.csv"]) < said.index(told["stats.json"]) < said.index("Held back")


@pytest.mark.usefixtures("fitted")
def test_a_file_that_was_not_searched_is_said_to_be_so(study, tmp_path, monkeypatch):
    monkeypatch.setattr("carnet.core.made_files._SEARCH_BUDGET", 1)
    cite(study, "rows.csv", "all.json")
    told = [file.why for file in library.export(study, tmp_path / "a.zip").goes if file.made_from]
    assert sorted(("It repeats rows" in why, "It may repeat" in why) for why in told) == [(False, True), (True, False)]


@pytest.mark.usefixtures("fitted")
def test_an_object_that_was_saved_from_a_cited_table_stays_too(study, project, package):  # noqa: F811
    write(project, {"save.py": "import pickle; pickle.dump(open('rows.csv').read(), open('next.pkl', 'wb'))"})
    run(study, "save.py")
    cite(study, "rows.csv", "next.pkl")
    assert package(exclude=["rows.csv"]).holding(CANARY) == []


def test_of_a_cited_folder_only_what_can_be_seen_goes(study, project, package):  # noqa: F811
    (project / "out").mkdir()
    write(project, {"fit.py": FIT.replace('"model', '"out/model').replace('"stats', '"out/stats')})
    run(study, "fit.py")
    cite(study, "out")
    packaged = package()
    assert (packaged.standings["out/stats.json"], packaged.holding(CANARY)) == ("as-cited", [])


@pytest.mark.usefixtures("fitted")
def test_an_entry_that_stays_behind_lets_no_file_go(study, notebook, package, tmp_path):  # noqa: F811
    cite(study, "stats.json")
    rows = cite(study, "rows.csv")
    assert package().holding(CANARY) == ["files/rows.csv"]
    assert package(exclude=[rows.id]).holding(CANARY) == []

    notebook.new_study("Another").add("note", "All of it", cite="all.json")
    assert "all.json" in [file.path for file in library.export(study, tmp_path / "a.zip").held_back]
    assert "all.json" in [file.path for file in library.export(notebook, tmp_path / "b.zip").goes]


@pytest.mark.usefixtures("fitted")
def test_a_papers_package_has_the_aggregate_that_it_prints_and_no_other_output(study, project, package):  # noqa: F811
    cite(study, "model.pkl", "rows.csv")
    for name in ("stats", "all"):
        library.paper.value(study, name, f"{name}.json", pick="slope")
    write(project, {"paper.tex": r"\input{carnet-values}\begin{document}\val{stats} and \val{all}.\end{document}"})
    library.paper.sync(study.notebook, "paper.tex", yes=True)

    packaged = package("paper.tex")
    assert json.loads(packaged.text("files/stats.json"))["slope"] == 0.548
    assert "It was made from data/p.csv, which is private." in packaged.missing
    assert packaged.holding(CANARY) == []
    assert package().standings["stats.json"] == "excluded"


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("fit.CSV", b"a,b\n1,2", True),
        ("fit.txt", "a,b".encode("utf-16"), True),
        ("report.docx", b"PK\3\4\0", True),
        ("fit.txt", pickle.dumps(PEOPLE), False),
        ("fit.pkl", pickle.dumps(PEOPLE, protocol=0), False),
        ("fit.unheard-of", b"a,b\n1,2", False),
    ],
    ids=range(6),
)
def test_only_what_is_known_to_be_viewable_counts_as_that(tmp_path, name, content, expected):
    (tmp_path / "copy").write_bytes(content)
    assert is_viewable(name, tmp_path / "copy") is expected


AGES, PRESSURES = ([one[key] for one in PEOPLE[:6]] for key in ("age", "bp"))
HOLDING = {
    "a count that is also an age.json": ({"n": 40}, "aggregate"),
    "nested.json": ({"age": {"estimate": 0.51, "ci": [0.31, 0.72]}, "bp": {"mean": 124.9}}, "aggregate"),
    "terms.csv": (as_csv([{"term": f"lag {n}", "estimate": n / 7, "se": 0.11} for n in range(30)]), "aggregate"),
    "one for each person.json": ({"slope": 0.5, "fitted": [n / 7 for n in range(40)]}, "neither"),
    "one for each person.csv": (as_csv([{"row": n, "residual": n / 7} for n in range(40)]), "neither"),
    "a few people.json": ({"slope": 0.5, "fitted": [n / 7 for n in range(1, 9)]}, "neither"),
    "a few people.csv": (as_csv([{"side": "left", "residual": n / 7} for n in range(1, 9)]), "neither"),
    "each subject's slope.csv": (as_csv([{"Subject": n, "slope": n / 7} for n in range(1, 9)]), "neither"),
    "a slope for each row.csv": (as_csv([{"row": n, "slope": n / 7} for n in range(40)]), "neither"),
    "means.csv": (as_csv([{"arm": arm, "age": 49.25, "bp": 80.43} for arm in ("drug", "placebo")]), "aggregate"),
    "doses.csv": (as_csv([{"dose": n, "mean": n / 7, "se": 0.11} for n in range(6)]), "aggregate"),
    "records.json": ({"slope": 0.5, "data": PEOPLE[:3]}, "rows"),
    "columns.json": ({"age": AGES, "bp": PRESSURES}, "rows"),
    "as pandas has columns.json": ({"age": dict(enumerate(AGES)), "bp": dict(enumerate(PRESSURES))}, "rows"),
    "by person.json": ({"P007": 0.25, "P012": 0.75}, "rows"),
    "long.csv": (as_csv([{"age": one["age"], "bp": one["bp"], "fit": 0.5} for one in PEOPLE * 9]), "rows"),
    "printed.txt": ("The outliers:\n    id age  bp\n8 P007  37 128\n", "rows"),
}


@pytest.mark.parametrize("name", HOLDING)
def test_rows_are_told_from_aggregates(tmp_path, name):
    content, expected = HOLDING[name]
    write(tmp_path, {"p.csv": as_csv(PEOPLE), name: content if isinstance(content, str) else json.dumps(content)})
    given = name, tmp_path / name, [("data/p.csv", tmp_path / "p.csv")]
    assert is_aggregate(*given) is (expected == "aggregate")
    assert repeated_in(*given) == ("data/p.csv" if expected == "rows" else None)


@pytest.mark.usefixtures("fitted")
def test_citing_a_table_of_rows_lets_nothing_go_that_a_step_printed_from_it(study, tmp_path):
    library.execute(study, ["cat", "rows.csv"], inputs=["rows.csv"])
    cite(study, "rows.csv")
    library.export(study, tmp_path / "a.html")
    assert CANARY not in (tmp_path / "a.html").read_text()


@pytest.mark.usefixtures("fitted")
def test_a_table_may_repeat_rows_whose_data_is_gone(study, project, tmp_path):
    cite(study, "rows.csv")
    library.approve(study.notebook, library.prune(study, paths=["data"]))
    (project / "data/p.csv").unlink()
    [table] = [file for file in library.export(study, tmp_path / "a.zip").goes if file.path == "rows.csv"]
    assert "could be searched" in table.why
