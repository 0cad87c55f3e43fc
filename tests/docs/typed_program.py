"""A user's program, for `make lint`'s mypy to judge. It is never run. An ignore that is not needed fails the check."""

from pathlib import Path
from typing import assert_type

import carnet
from carnet import CarnetError, Entry, Run, Study, analyses


def right(study: Study) -> None:
    notebook = carnet.open(".")
    assert_type(notebook.new_study("Release pressure", hypothesis="It flips"), Study)
    run = carnet.run(study, "Release?", url="local", seed=1, tags="pilot", turns=[{"role": "user", "content": "Hi"}])
    assert_type(run, Run)
    assert_type(study.add("observation", "It held", on=run.id, cite=[Path("flips.csv")]), Entry)
    assert_type(notebook.search("rollback", limit=20)[0].title, str)
    assert_type(study.entries(kind="observation")[0].id, str)
    assert_type(carnet.attach(study, "plot.png", body="Flips").title, str)
    assert_type(carnet.models.start(notebook, context=4096).name, str)
    assert_type(carnet.package(notebook, run.id, output="out.zip", yes=True).kind, str)
    carnet.approve(notebook, carnet.stress_test(notebook, run.id, script="fit.py", metric="rate", grid={"k": [1, 2]}))
    carnet.export(study, "study.eln", overwrite=True)
    carnet.save_card(study, {"kind": "table"})
    compared = carnet.comparisons.run(study, "cases.csv", {"plain": "{question}"}, model=["a", "b"], repeats=2)
    carnet.comparisons.score(notebook, compared.id, lambda run, case: len(run.answer) < 80, name="brief")
    result = analyses.patch(study, model="gpt2", clean="a", corrupt="b", answer=" a", foil=" b")
    carnet.evidence.save_to_study(study, result.id, title=str(result.grid))
    assert_type(CarnetError("It failed.").next_step, str)


def wrong(study: Study) -> None:
    carnet.no_such_name()  # type: ignore[attr-defined]
    carnet.analyses.sae_train(study)  # type: ignore[attr-defined]
    carnet.run(study, "Release?", temprature=0.5)  # type: ignore[call-arg]
    carnet.run(study, "Release?", thinking="maybe")  # type: ignore[arg-type]
    carnet.run(study.notebook, "Release?")  # type: ignore[arg-type]
    carnet.analyses.activations(study, prompt="Hi")  # type: ignore[call-arg]
    carnet.comparisons.rows(study.notebook, "id", scorrer="judge")  # type: ignore[call-arg]
    carnet.deviate(study.notebook, "id", "metric", actual="Median")  # type: ignore[call-arg]
    study.add("finding", "It held")  # type: ignore[arg-type]
    study.add("note", "It held", tag="pilot")  # type: ignore[call-arg]
    study.notebook.entries(limt=5)  # type: ignore[call-arg]
