import pytest
from click.testing import CliRunner
from support.imports import SAMPLES

import carnet
from carnet.base.errors import Conflict
from carnet.base.progress import Progress, unwatched
from carnet.core import jobs
from carnet.features.notebook.commands import jobs as commands


def test_an_import_is_listed_can_be_cancelled_and_leaves_no_job_behind(notebook, study, monkeypatch):
    monkeypatch.setattr(jobs, "_CANCEL_PATIENCE_SECONDS", 0)
    listed = []

    def cancel_once_it_shows_progress(update):
        [job] = jobs.list_jobs(notebook)
        if job.progress:
            listed.append(jobs.cancel(notebook, job.id[:8]))

    with pytest.raises(Conflict, match="cancelled"):
        carnet.import_from(notebook, SAMPLES / "dyno", watch=cancel_once_it_shows_progress)

    assert [(job.kind, job.title, job.state) for job in listed] == [("import", "Importing dyno", "running")]
    assert carnet.import_from(notebook, SAMPLES / "dyno").added
    assert "import" not in {job.kind for job in jobs.list_jobs(notebook)}
    assert not any(notebook.store.layout.local("jobs").iterdir())


def test_a_running_import_is_followed_until_it_ends(notebook, study, monkeypatch):
    job = jobs.LocalJob(notebook, "import", "Importing dyno", unwatched)
    job.tell(Progress("Reading", 1, 2))
    monkeypatch.chdir(notebook.project)
    monkeypatch.setattr(commands.time, "sleep", lambda seconds: job.close())

    followed = CliRunner().invoke(commands.jobs, ["--follow", job.id[:8]], catch_exceptions=False)

    assert "The import has ended" in followed.stdout
    assert not jobs.local_jobs(notebook)
