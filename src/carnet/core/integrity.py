"""Verifying the record, and listing what is wrong with it."""

from carnet.base.progress import Watcher, unwatched
from carnet.core.notebook import Notebook, Scope
from carnet.core.operations import operation
from carnet.store.problems import Problem
from carnet.store.verify import Verdict, verify_store


@operation("GET", "/verify")
def verify(notebook: Notebook, *, watch: Watcher = unwatched) -> Verdict:
    """Check every line against its digests and its chain, and every retained file against its name."""
    return verify_store(notebook.store.layout, watch)


@operation("GET", "/problems", "/studies/{study}/problems")
def problems(scope: Scope) -> list[Problem]:
    """The lines that cannot be read, by file and line."""
    return scope.index.problems(scope.study_id)
