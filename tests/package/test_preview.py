"""The preview says which records and files stay behind, and how to let them go."""

from support.private import ignore
from support.steps import write

import carnet as library


def test_it_names_the_record_that_loses_its_text(carnet, study, project):
    ignore(project, "data/")
    rows = "id,x,site\nMRN770001,1.25,Leeds\nMRN770002,2.75,York\n"
    write(project, {"data/p.csv": rows})
    finding = study.add("observation", "Two stand out", body=rows, cite="data/p.csv")
    words, name = ["package", "-o", "out.zip", finding.id], f"records/{finding.id[:8]}"

    shown = " ".join(carnet(*words).stderr.split())

    assert f"is held back from “Two stand out” ({finding.id[:8]})" in shown
    assert f"`--include {name}`" in shown
    assert "is held back from" not in carnet(*words, "--include", name).stderr


def test_it_says_how_a_file_that_the_manuscript_prints_from_can_go(carnet, study, notebook, project):
    ignore(project, "results/")
    write(project, {"results/fit.json": '{"x": 2.5}', "paper.tex": r"The mean is \val{mean}."})
    library.paper.value(study, "mean", "results/fit.json", pick="x")
    library.paper.sync(notebook, "paper.tex", yes=True)

    shown = " ".join(carnet("package", "-o", "out.zip", "paper.tex").stderr.split())

    assert "paper.tex prints from results/fit.json, which is held back" in shown
    assert "Text is held back from the value “mean”" in shown
    assert "`--include results/fit.json`" in shown
    assert "held back" not in carnet("package", "-o", "out.zip", "paper.tex", "--include", "results/fit.json").stderr
