import sys

import pytest
from support.model_server import content

import carnet as library
from carnet.base.errors import BadInput


def test_a_claim_of_completion_with_nothing_to_show_is_stored_as_unverified(notebook, study):
    entry = study.add("method", "Ran it", execution="completed", execution_evidence="  ")

    assert (entry.execution.status, entry.execution.backing) == ("unverified", "none")
    assert notebook.record(entry.id).data["execution"] == "unverified"


def test_quoted_evidence_is_told_apart_from_what_carnet_observed(study, model_server):
    run = library.run(study, "Hello", url=model_server.url)

    quoted = study.add("method", "Ran it", execution="completed", execution_evidence="$ make\nok")
    observed = study.add("method", "Ran it", execution="completed", executed_by=run.id)

    assert (quoted.execution.status, quoted.execution.backing) == ("completed", "quoted")
    assert (observed.execution.status, observed.execution.backing) == ("completed", "observed")


def test_a_failed_step_or_unfinished_run_is_never_called_completed(carnet, study, model_server):
    model_server.send(content("Half"))
    run = library.run(study, "Hello", url=model_server.url)
    step = carnet.json("exec", "--study", study.id, "--", sys.executable, "-c", "raise SystemExit(3)", status=3)

    for job, state in [(run.id, "incomplete"), (step["id"], "failed")]:
        claim = ["--execution", "completed", "--executed-by", job, "--execution-evidence", "All good"]
        report = carnet.json("add", "method", "Ran it", *claim)["execution"]
        assert (report["status"], report["state"]) == ("attempted", state)


def test_a_report_is_no_evidence_and_only_a_step_or_run_can_back_it(study):
    study.add("method", "Ran it", on=study.hypothesis.id, execution="completed", execution_evidence="ok")
    assert study.hypothesis.status == "open"

    with pytest.raises(BadInput, match="only a step or a run"):
        study.add("method", "Ran it", execution="completed", executed_by=study.hypothesis.id)
