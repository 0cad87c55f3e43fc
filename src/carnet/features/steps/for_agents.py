"""An agent's tool. The function's name and docstring are the tool's."""

from typing import Annotated, Any

from pydantic import Field

from carnet.base.progress import Watcher, unwatched
from carnet.core.notebook import Study
from carnet.core.operations import Filled, Ref


def why(
    study: Study,
    path: Filled,
    *,
    record: Annotated[Ref | None, Field(description="Take the version that this record cites.")] = None,
    watch: Watcher = unwatched,
) -> dict[str, Any]:
    """The steps and data behind a file, what has changed since, and the claims that rest on it. For a script as it
    ran, `read` its step with `path`."""
    from carnet.features.steps.lineage import read_lineage
    from carnet.features.steps.outline import outline

    found = read_lineage(study.notebook, path=path, record=record, watch=watch)
    lines = outline(found.model_copy(update={"scripts": []}))
    return {"lineage": ["".join(text for text, _ in line) for line in lines if line]}
