import json

import pytest

import carnet as library
from carnet.views.markdown import to_markdown


@pytest.fixture
def diff(notebook, study, project):
    def between(name, before, after):
        path = project / name
        path.write_bytes(before.encode("latin-1"))
        entry = study.add("note", "n", cite=name)
        path.write_bytes(after.encode("latin-1"))
        found = library.diff(notebook, entry.id, name)
        return found.form, " ".join(to_markdown(found.blocks).replace("\\", "").split(" ")), found.blocks

    return between


def rows_of(blocks):
    return [[str(cell) for cell in row] for row in blocks[-1].rows]


def test_text_shows_the_changed_lines_in_their_context(diff):
    lines = [f"line {number}" for number in range(1, 101)]

    form, _, [code] = diff("a.py", "\n".join(lines), "\n".join(lines).replace("line 50\n", "fifty\n"))

    assert form == "text"
    assert code.text.splitlines() == [
        "@@ line 47 @@",
        *(f" line {number}" for number in (47, 48, 49)),
        "-line 50",
        "+fifty",
        *(f" line {number}" for number in (51, 52, 53)),
    ]


def test_a_table_edited_in_place_shows_each_cell(diff):
    form, _, blocks = diff("t.csv", "id,mass\na,1\nb,2\n", "id;mass\na;1\nb;20\n")

    assert (form, rows_of(blocks)) == ("table", [["2", "b", "2 → 20"]])


def test_a_table_shows_rows_and_columns_that_came_and_went(diff):
    _, text, blocks = diff("t.csv", "id,mass\na,1\nb,2\nc,3\n", "id,mass,site\nb,2,x\nd,4,y\n")

    assert rows_of(blocks) == [["Removed", "a", "1"], ["Removed", "c", "3"], ["Added", "d", "4"]]
    assert "site" in text


@pytest.mark.parametrize(
    ("name", "before", "after", "said"),
    [
        ("t.csv", "id,n\na,1\nb,2\n", "id,n\nb,2\na,1\n", "in another order"),
        ("t.csv", "id,n\na,1\n", "n,id\n1,a\n", "**Columns**: In another order"),
        ("t.ndjson", '{"n": 1}\n', '{"n": 2}\n', "1 → 2"),
        ("t.csv", "id,n\na,1\n", "id,n\r\na,1\r\n", "Only the line endings differ"),
        ("n.ipynb", "{}", "not json", "+not json"),
        ("w.bin", "\xff\x00", "\xff\x01\x02", "It is not text"),
    ],
)
def test_a_difference_that_is_not_in_the_content_is_named(diff, name, before, after, said):
    assert said in diff(name, before, after)[1]


def test_a_notebook_is_compared_cell_by_cell(diff):
    def notebook(*cells):
        return json.dumps(
            {
                "cells": [
                    {"id": id, "cell_type": "code", "source": [s], "outputs": [{"text": [o]}]} for id, s, o in cells
                ]
            }
        )

    before, after = notebook(("a", "x = 1", ""), ("b", "x", "1")), notebook(("a", "x = 2", ""), ("b", "x", "2"))
    form, text, _ = diff("n.ipynb", before, after)

    assert form == "notebook"
    assert all(part in text for part in ("Cell 1 (code): source changed", "+x = 2", "Cell 2 (code): output changed"))
