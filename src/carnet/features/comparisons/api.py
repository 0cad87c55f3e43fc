"""Comparisons from Python. This is `carnet.comparisons`, and docs/comparisons.md describes it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from carnet.base import disk
from carnet.base.errors import BadInput, Conflict, Unavailable
from carnet.base.model import validated
from carnet.base.progress import Watcher, unwatched
from carnet.features.comparisons import exports
from carnet.features.comparisons.comparing import (
    Continuation,
    Retry,
    comparison_job,
    local_request,
    resume_comparison,
    retry_comparison,
)
from carnet.features.comparisons.comparison import Comparison
from carnet.features.comparisons.grid import grid as grid
from carnet.features.comparisons.judging import Judging, start_judging
from carnet.features.comparisons.preview import Preview, preview_comparison
from carnet.features.comparisons.results import Reading, Saved, View
from carnet.features.comparisons.results import result as result
from carnet.features.comparisons.results import save_result as save_result
from carnet.features.comparisons.results import set_primary as set_primary
from carnet.features.comparisons.rules import RuleName
from carnet.features.comparisons.scoring import Function, score_by_function, score_by_rule
from carnet.features.comparisons.sheet import Sheet
from carnet.features.steps.exports import record_export

if TYPE_CHECKING:
    import pandas

    from carnet.core.notebook import Notebook, Study


def run(
    study: "Study", cases: Any, conditions: Any = None, *, watch: Watcher = unwatched, **options: Any
) -> Comparison:
    """Run a comparison and wait for it. The options are the fields of ComparisonRequest.

    `cases` is a table's path, a list of rows, a pandas data frame, or the path of a TOML file that holds it all.
    """
    return comparison_job(study, cases, options | ({"conditions": conditions} if conditions else {})).run(watch)


def preview(study: "Study", cases: Any, conditions: Any = None, **options: Any) -> Preview:
    """The first prompts that `run` would send. Nothing is sent or recorded."""
    request, files = local_request(study.notebook, cases, options | ({"conditions": conditions} if conditions else {}))
    return preview_comparison(study.notebook, request, files=files)


def resume(notebook: "Notebook", id: str, *, watch: Watcher = unwatched, **options: Any) -> Comparison:
    """Send what a comparison has not finished. The options are `url`, `key_env` and `concurrency`."""
    return resume_comparison(notebook, id, validated(Continuation, options)).run(watch)


def retry(notebook: "Notebook", id: str, *, watch: Watcher = unwatched, **options: Any) -> Comparison:
    """Also try each failed, incomplete or truncated run once more, with another `max_tokens` if that is given."""
    return retry_comparison(notebook, id, validated(Retry, options)).run(watch)


def score(notebook: "Notebook", id: str, by: RuleName | Function, **options: Any) -> Saved:
    """Score by a rule's name, or by `function(run, case)`, which returns True, False or None."""
    return (
        score_by_function(notebook, id, by, **options) if callable(by) else score_by_rule(notebook, id, by, **options)
    )


def judge(
    notebook: "Notebook", id: str, rubric: str | None = None, *, watch: Watcher = unwatched, **options: Any
) -> Saved:
    """Have a model label the runs, and wait for it. The options are the fields of Judging."""
    request = validated(Judging, {"rubric": rubric, **options})
    ended = start_judging(notebook, id, request).run(watch)
    if ended.state == "failed":
        raise Unavailable(f"The judging failed. {ended.error}", "The comparison's result stands as it was.")
    if ended.state != "completed":
        cause = f"The judging is {ended.state}. {ended.error or ''}".strip()
        raise Unavailable(cause, "Its labels so far are kept. Ask the same again to go on.")
    return save_result(notebook, id, scorer=notebook.record(ended.id).parent)


def rows(notebook: "Notebook", id: str, **view: Any) -> list[dict[str, Any]]:
    """One for each case, repeat, condition and turn. The options are the fields of View."""
    return list(exports.rows(Reading(Sheet(notebook, id), validated(View, view))))


def frame(notebook: "Notebook", id: str, **view: Any) -> "pandas.DataFrame":
    """The rows as a pandas data frame, in which what is unknown stays missing."""
    try:
        import pandas
    except ImportError:
        raise Unavailable("A data frame needs pandas.", "Install it, or use `rows`, which any library takes.") from None
    return pandas.DataFrame(rows(notebook, id, **view)).convert_dtypes()


def export(
    notebook: "Notebook",
    id: str,
    path: str | Path,
    *,
    figure: exports.FigureName = "rates",
    watch: Watcher = unwatched,
    **view: Any,
) -> Path:
    """Write the rows (.csv, .jsonl), a figure (.svg, .pdf) or a table (.tex), as the file's name says."""
    target = notebook.opened_from / Path(path).expanduser()
    formats: tuple[exports.Format, ...] = get_args(exports.Format)
    format = next((one for one in formats if target.suffix.lower() == f".{one}"), None)
    if format is None:
        raise BadInput(f"The name {target.name} gives no format.", f"End it in one of: .{', .'.join(formats)}.")
    sheet = Sheet(notebook, id)
    if any(notebook.project / cited.path == target.resolve() for cited in sheet.owner.citations):
        raise Conflict(f"{target.name} is a file that the {sheet.owner.kind} rests on.", "Choose another name.")
    reading = Reading(sheet, validated(View, view))
    chunks = exports.exported(reading, format, figure, watch)
    with disk.explained(f"write {target.name}"), disk.StagedFile(target.parent) as staged:
        for chunk in chunks:
            staged.write(chunk)
        staged.publish(target.name)
    record_export(notebook, sheet.owner, target, exports.in_words(reading, format, figure))
    return target
