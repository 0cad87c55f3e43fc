"""Moving the text of interrupted runs from their spools onto the record, where it is searched, shared and backed up."""

from contextlib import suppress

from carnet.base.errors import CarnetError
from carnet.core.jobs import Result, interrupted_jobs, record_outcome, spooled
from carnet.core.notebook import Notebook
from carnet.features.runs.run import RAW_REPLY, Run


def record_interrupted_runs(notebook: Notebook) -> None:
    """Each gets an outcome that says only what was known already: it was interrupted, and this text had arrived."""
    # Whatever fails here, the spool stays and the run reads as before. The caller's own write will name the cause.
    with suppress(CarnetError, OSError), interrupted_jobs(notebook, "run", Run) as runs:
        for run in runs:
            study = notebook.study(run.study)
            texts = {name: text for name, text in [("thinking", run.thinking), ("error", run.error)] if text}
            raw = study.retain(RAW_REPLY, spooled(notebook, run.id))
            record_outcome(study, run.id, Result("interrupted", {"body": run.answer, "texts": texts, "files": [raw]}))
