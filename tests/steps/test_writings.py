"""An entry or a card that is written inside a step rests on what the step had read by then."""

from support.steps import PYTHON, RAW, each_observer, write

SCRIPT = """
    import sys, carnet
    study = carnet.open().study(sys.argv[1])
    study.add("note", "Before")
    rows = len(open("raw.csv").readlines())
    columns = [{"key": "n", "label": "n"}]
    card = carnet.save_card(study, {"kind": "table", "title": "Rows", "columns": columns, "rows": [[rows]]})
    study.add("observation", "Four rows", results=card.id, supports=study.hypothesis.id)
    open("later.csv").read()
"""


def marked(study):
    return {item.title for item in study.entries() if item.needs_review}


@each_observer
def test_only_what_had_been_read_marks_it_and_a_correction_is_free_of_the_step(carnet, study, project, observer):
    write(project, {"raw.csv": RAW, "later.csv": "1", "count.py": SCRIPT})
    assert carnet.json("exec", *observer, "--", PYTHON, "count.py", study.id)["state"] == "completed"

    write(project, {"later.csv": "2"})
    assert marked(study) == set()
    write(project, {"raw.csv": "changed"})
    assert marked(study) == {"Rows", "Four rows", study.hypothesis.title}

    [note] = study.entries(kind="note")
    assert [link.rel for link in study.add("note", "By hand", supersedes=note.id, keep_links=True).links] == [
        "supersedes"
    ]


@each_observer
def test_what_a_notebook_executed_in_place_writes_is_clean_again_after_its_data_changed(
    carnet, study, project, observer
):
    execute = """
        import json, sys, carnet
        notebook, total = json.load(open("nb.ipynb")), sum(map(int, open("raw.csv")))
        carnet.open().study(sys.argv[1]).add("observation", f"The total is {total}")
        json.dump(notebook | {"output": total}, open("nb.ipynb", "w"))
    """
    write(project, {"execute.py": execute, "nb.ipynb": "{}"})
    for raw in ("1\n", "1\n2\n"):
        write(project, {"raw.csv": raw})
        assert carnet.json("exec", *observer, "--", PYTHON, "execute.py", study.id)["state"] == "completed"
    study.add("observation", "Shown in the notebook", cite="nb.ipynb")

    assert marked(study) == {"The total is 1"}
