"""Piped text is recorded, or the command is refused."""

import pytest


def test_a_title_is_read_from_a_pipe(carnet, study):
    carnet("add", "note", "-", input="Kestrels hover\n")
    carnet("add", "note", "-", input="\nKestrels dive\r\n\r\nAt *voles*.\nMostly.\n")

    written = [(entry.title, entry.body) for entry in study.entries(kind="note")]
    assert written == [("Kestrels dive", "At *voles*.\nMostly.\n"), ("Kestrels hover", "")]


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["add", "note", "A title", "--limitations", "-"], "--limitations does not read standard input"),
        (["new", "-"], "TITLE does not read standard input"),
        (["add", "note", "A title", "--body", "-", "--code", "-"], "only once"),
        (["add", "note", "-", "--body", "Another"], "one line"),
    ],
)
def test_piped_text_with_no_place_is_refused(words, told, carnet, study, notebook):
    done = carnet(*words, input="Kestrels hover\nand dive\n")

    assert (bool(done.returncode), told in done.stderr) == (True, True)
    assert (study.entries(kind="note"), len(notebook.studies())) == ([], 1)
