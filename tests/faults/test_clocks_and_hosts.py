"""A clock that steps back, and two hosts that share one folder and do not agree on the time."""

import os
import shutil
from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest
from faults.works import CASES, WORKS, check
from support.commands import eventually
from support.model_server import content
from support.on_disk import reopened, titles

import carnet as library
from carnet.store import record


@contextmanager
def clock_set(**by):
    class Shifted(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(**by)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(record, "datetime", Shifted)
        yield


@contextmanager
def on_another_host(study, **clock):
    """The same user and home folder, as on a cluster."""
    with pytest.MonkeyPatch.context() as patch, clock_set(**clock):
        here = os.uname()
        patch.setattr(os, "uname", lambda: os.uname_result((here[0], "another-host", *here[2:])))
        yield library.open(study.notebook.project).study(study.id)


def comparison_with_a_failure(study, model_server):
    model_server.send(b'{"error":"busy"}', status=500, content_type="application/json")
    comparison = WORKS["comparison"](study, model_server.url)
    assert sum(one.completed for one in comparison.conditions) == 2 * len(CASES) - 1
    return comparison


def test_what_is_written_after_the_clock_steps_back_is_still_the_newest(study):
    first = study.add("note", "First")
    with clock_set(hours=-2):
        second = study.add("note", "Second")
        study.append(*(study.compose("note", title=title) for title in ("Third", "Fourth")))
        for remark in ("One", "Two", "Three"):
            library.comment(study.notebook, first.id, remark)
    study.add("note", "Fifth")

    assert titles(study, kind="note") == ["Fifth", "Fourth", "Third", "Second", "First"]
    assert [comment.body for comment in study.notebook.get(first.id).comments] == ["One", "Two", "Three"]
    assert study.notebook.get(second.id).at == second.at


def test_a_clock_that_was_years_ahead_does_not_drag_later_records_with_it(study):
    with clock_set(days=3000):
        wrong = study.add("note", "From a wrong clock")

    assert wrong.at - study.add("note", "After it was mended").at > timedelta(days=2999)


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_step_repeated_after_one_dated_ahead_is_the_later_in_any_study(study, project, elsewhere):
    (project / "a").write_text("1")
    other = study.notebook.new_study("Other") if elsewhere else study
    with clock_set(days=30):
        library.execute(study, ["cp", "a", "b"])
    again = library.execute(reopened(other), ["cp", "a", "b"])
    library.execute(other, ["sh", "-c", "cat b b > c"])

    assert again.id in library.why(study.notebook, "c").model_dump_json()
    assert again.id == study.notebook.entries(kind="step")[1].id


def test_marks_made_after_those_of_a_host_whose_clock_is_ahead_are_the_later(study):
    with on_another_host(study, days=30) as there:
        ahead = there.add("note", "Ahead")
        library.rename(there, "Named ahead")
    library.rename(study, "Named later")
    study.add("note", "Later")

    assert (study.title, titles(study, kind="note")) == ("Named later", ["Later", "Ahead"])
    assert [hit.title for hit in study.search(kind="note", since=ahead.at.date())] == ["Ahead"]


def test_a_file_is_traced_to_the_step_that_last_made_it_though_the_clock_stepped_back(study, project):
    (project / "a").write_text("1")
    first = library.execute(study, ["cp", "a", "b"])
    with clock_set(hours=-2):
        second = library.execute(study, ["sh", "-c", "cat b b > c"])

    lineage = library.why(study.notebook, "c").model_dump_json()

    assert first.id in lineage
    assert second.id in lineage


@pytest.mark.parametrize("step", [{"hours": -2}, {"days": -400}])
def test_a_retried_comparison_shows_its_new_result_though_the_clock_stepped_back(study, model_server, step):
    comparison = comparison_with_a_failure(study, model_server)

    with clock_set(**step):
        retried = library.comparisons.retry(study.notebook, comparison.id, url=model_server.url)

    assert [one.completed for one in retried.conditions] == [len(CASES)] * 2


def test_a_comparison_dated_ahead_shows_what_it_was_scored_with_afterwards(study, model_server):
    with on_another_host(study, days=30) as there:
        comparison = WORKS["comparison"](there, model_server.url)

    library.comparisons.score(study.notebook, comparison.id, lambda run, case: False, primary=True)

    assert {one.passed for one in study.notebook.get(comparison.id).conditions} == {0}


def test_setting_the_clock_back_does_not_prolong_a_review(study, project):
    (project / "cases.csv").write_text("n\n")
    study.add("note", "Cited", cite=["cases.csv"])
    review = library.prune(study)

    with clock_set(hours=-2), pytest.raises(library.CarnetError, match="is over"):
        library.approve(study.notebook, review)


def test_two_hosts_keep_a_journal_and_an_index_each_and_read_all_of_the_others_work(study, model_server):
    saved = []
    for work in ("note", "citation", "run", "freeze", "redaction"):
        saved.append(WORKS[work](study, model_server.url))
        with on_another_host(study, hours=-2) as there:
            assert there.notebook.get(saved[-1].id) == saved[-1]
            saved.append(WORKS[work](there, model_server.url))
        assert study.notebook.get(saved[-1].id) == saved[-1]

    assert len(list(study.notebook.folder.glob(f"studies/{study.id}/journal/*"))) == 2
    assert len(list(study.notebook.folder.glob("cache/*.sqlite"))) == 2
    check(study.notebook, {item.id: item.digest for item in saved})


def test_a_host_with_a_slow_clock_takes_over_a_comparison(study, model_server):
    comparison = comparison_with_a_failure(study, model_server)

    with on_another_host(study, hours=-2) as there:
        library.comparisons.retry(there.notebook, comparison.id, url=model_server.url)

    assert [one.completed for one in study.notebook.get(comparison.id).conditions] == [len(CASES)] * 2


def test_a_host_that_cannot_see_anothers_lock_gives_its_run_no_outcome(study, carnet, model_server, tmp_path):
    release = model_server.hold(content("So far"))
    running = carnet.start("run", "Go", "--url", model_server.url, "--study", study.id)
    [run] = eventually(lambda: [run for run in study.entries(kind="run") if run.answer])
    synced = library.open(shutil.copytree(study.notebook.project, tmp_path / "synced")).study(study.id)

    with on_another_host(synced) as there:
        library.run(there, "Meanwhile", url=model_server.url)
        assert there.notebook.get(run.id).state == "no-outcome-yet"
        release.set()
        running.communicate()
        shutil.copytree(study.notebook.folder / "studies", there.notebook.folder / "studies", dirs_exist_ok=True)

        assert there.notebook.get(run.id).state == "completed"
        assert there.notebook.verify().ok
