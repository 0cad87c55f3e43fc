import pytest
from support.imports import SAMPLES

import carnet
from carnet.base.errors import Conflict
from carnet.core import jobs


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
