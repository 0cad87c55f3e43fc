import weakref

import pytest
from support.commands import eventually

import carnet as library
from carnet.base.errors import Unavailable
from carnet.base.progress import Progress
from carnet.core.jobs import Job, JobItem, Result, cancel_own_jobs


def job_of(study, work):
    return Job(study, study.compose("download", title="A download"), JobItem, work)


def count_until_cancelled(job):
    while True:
        job.tell(Progress("Counting", 3, 10))


def test_another_process_sees_a_jobs_progress_and_cancels_it(study, carnet):
    job = job_of(study, count_until_cancelled).start()
    eventually(lambda: study.notebook.get(job.id).progress)

    [listed] = carnet.json("jobs")
    cancelled = carnet.json("cancel", job.id)

    assert (listed["state"], listed["progress"][:3]) == ("running", ["Counting", 3, 10])
    assert cancelled["state"] == "cancelled"
    assert list((study.notebook.folder / "local" / "jobs").iterdir()) == []
    assert "its state is cancelled" in carnet.json("cancel", job.id, status=1)["error"]


def test_a_process_that_is_leaving_records_the_end_of_its_background_jobs(study):
    for _ in range(2):
        job_of(study, count_until_cancelled).start()

    cancel_own_jobs()

    assert [job.state for job in library.jobs(study.notebook)] == ["cancelled"] * 2


def test_drafts_do_not_push_jobs_off_the_list(study, model_server):
    run = library.run(study, "Sent", url=model_server.url)
    library.run(study, "Not sent", draft=True)

    assert library.jobs(study.notebook, limit=1) == [run]


def test_work_that_fails_keeps_what_it_had_and_says_why(study):
    def work(job):
        job.salvage = lambda state: Result(state, {"texts": {"partial": "Half"}})
        raise Unavailable("The hub is down.", "Try later.")

    job = job_of(study, work).run()

    assert (job.state, job.error, job.other) == ("failed", "The hub is down. Try later.", {"partial": "Half"})


def test_a_job_that_has_ended_leaves_memory_at_once(study):
    def work(job):
        job.salvage = lambda state: Result(state, {"texts": {"partial": job.id}})
        return Result("completed", {})

    job = job_of(study, work)
    job.carry_out()
    remains = weakref.ref(job)
    del job

    assert remains() is None


def test_no_outcome_is_invented_for_work_that_crashes(study):
    job = job_of(study, lambda job: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        job.run()

    assert (job.read().state, job.read().elapsed_seconds) == ("interrupted", None)


def test_another_machines_job_has_no_outcome_yet(study):
    study.append(study.compose("download", title="Elsewhere", data={"writer": "another-host"}))

    assert [job.state for job in library.jobs(study.notebook)] == ["no-outcome-yet"]
