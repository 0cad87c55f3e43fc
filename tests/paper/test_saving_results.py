import os
import shutil
import subprocess

import pandas as pd
import polars as pl
import pytest
from support.cards import CARDS, write_card_files
from support.commands import CARNET
from support.steps import PYTHON, needs_r, write

import carnet as library


def cells(card):
    return [column.key for column in card.card.columns], card.card.rows


def test_a_data_frame_becomes_a_table(study):
    frame = pd.DataFrame({"arm": ["a", "b"], "n": [3, 4], "mean": [0.5, float("nan")]})
    expected = ["arm", "n", "mean"], [["a", 3, 0.5], ["b", 4, None]]
    for table in (frame, frame.set_index("arm"), pl.DataFrame(frame.to_dict("list")), frame.to_dict("records")):
        assert cells(library.save_result(study, "Means", table)) == expected
    assert cells(library.save_result(study, "Sums", frame.groupby("arm").n.sum()))[1] == [["a", 3], ["b", 4]]


def test_a_file_is_cited_and_its_numbers_are_numbers(carnet, notebook, project):
    write(project, {"means.csv": "arm;mean\n007;0,5\nb;1,25\n"})
    card = notebook.get(carnet.json("card", "means.csv")["id"])
    assert (card.title, card.card.rows, card.citations[0].path) == ("means", [["007", 0.5], ["b", 1.25]], "means.csv")


@needs_r
def test_r_saves_a_data_frame_and_an_estimate_with_no_package(notebook, project):
    script = """
        fit <- lm(dist ~ speed, cars)
        write.csv(coef(summary(fit)), pipe("carnet card - --title Fit"))
        system2("carnet", c("card --title Slope --estimate", -coef(fit)[2], "--interval", -rev(confint(fit)[2, ])))
    """
    write(project, {"fit.R": script})
    path = f"{os.path.dirname(CARNET)}:{os.environ['PATH']}"  # noqa: PTH120
    subprocess.run(["Rscript", "fit.R"], cwd=project, env=os.environ | {"PATH": path}, check=True)
    cards, study = {card.title: card.id for card in notebook.entries(kind="card")}, notebook.study()
    assert library.paper.value(study, "se", cards["Fit"], pick="speed.Std. Error", format=".3f").text == "0.416"
    assert library.paper.value(study, "slope", cards["Slope"], format=".2f").text == "-3.93 (-4.77 to -3.10)"


def test_a_step_that_is_run_again_replaces_its_card(study, notebook, project):
    script = "import carnet; carnet.save_result(carnet.open().study(), 'Sum', estimate=float(open('raw.txt').read()))"
    write(project, {"raw.txt": "1", "sum.py": script})
    library.execute(study, [PYTHON, "sum.py"])
    library.paper.value(study, "sum", notebook.entries(kind="card")[0].id, pick="estimate")
    write(project, {"raw.txt": "2"})
    assert library.update(notebook, yes=True).claims == []
    assert [value.text for value in library.paper.values(notebook)] == ["2"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_type_of_card_compiles_and_stays_on_the_page(study, project, carnet):
    write_card_files(project)
    cards = [library.save_card(study, card) for card in CARDS.values()]
    awkward = [{"(term)": f"({n}) 5% & $x_1 \\input{{a}}", "[b]": -n / 7, "note": "words " * 20} for n in range(60)]
    cards += [library.save_result(study, "Long #1", awkward)]
    cards += [library.save_result(study, "Wide", [{f"column {n}": n / 7 for n in range(20)}])]
    assert carnet("result", cards[0].id, "--output", "first.tex").returncode == 0
    body = "\n\\clearpage\n".join([r"\input{first}", *(card.latex() for card in cards[1:])])
    write(project, {"a.tex": "\n".join([r"\documentclass{article}\begin{document}", body, r"\end{document}"])})
    command = ["pdflatex", "-halt-on-error", "-draftmode", "a.tex"]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
    assert "too large" not in done.stdout
