"""What a comparison would send, with nothing sent or recorded."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from carnet.base.model import Model
from carnet.base.tables import Table
from carnet.core.notebook import Notebook
from carnet.core.operations import operation
from carnet.features.comparisons.cases import EXPECTED, Template, find_column
from carnet.features.comparisons.comparing import Cases, ComparisonRequest, requested_cases
from carnet.features.comparisons.design import Script
from carnet.features.comparisons.rules import FROM_THE_COLUMN, Rule

PREVIEWED_CASES = 3


class CasesRead(Model):
    cases: int
    columns: list[str]
    notes: list[str] = Field(description="What was left out, and which cells are empty.")


class Prompts(Model):
    case: int = Field(description="Counted from 1.")
    condition: str
    system: str
    turns: list[str] = Field(description="The user's. Each is sent after the model's answer to the one before.")
    expected: str | None


class Preview(CasesRead):
    requests: int
    prompts: list[Prompts] = Field(description="Of the first cases, in each condition.")


@operation("POST", "/comparisons/cases")
def check_cases(notebook: Notebook, request: Cases, *, files: Sequence[Path] = ()) -> CasesRead:
    """Read a table of cases as a comparison would."""
    _, cases = requested_cases(notebook, request, files)
    return CasesRead(cases=len(cases.rows), columns=cases.columns, notes=cases.notes)


@operation("POST", "/comparisons/preview")
def preview_comparison(notebook: Notebook, request: ComparisonRequest, *, files: Sequence[Path] = ()) -> Preview:
    """Check every case against the templates, and fill in the first few. No endpoint is contacted."""
    _, cases = requested_cases(notebook, request, files)
    script = Script(request, cases)
    script.check_prompts(cases)
    expected = _expected(request, cases)
    return Preview(
        cases=len(cases.rows),
        columns=cases.columns,
        notes=[*cases.notes, *script.gaps(cases)],
        requests=script.requests,
        prompts=[
            Prompts(
                case=number,
                condition=condition,
                system=path[0].system.fill(row),
                turns=[question.prompt.fill(row) for question in path],
                expected=expected.fill(row) if expected else None,
            )
            for number, row in enumerate(cases.rows[:PREVIEWED_CASES], 1)
            for condition, path in script.paths.items()
        ],
    )


def _expected(request: ComparisonRequest, cases: Table) -> Template | None:
    # A pattern is no text to show.
    if request.score in ("none", "regex") or not (request.expected or find_column(cases, EXPECTED) is not None):
        return None
    Rule(request.score or "answer", request.expected or FROM_THE_COLUMN, cases).check_new()
    return Template(request.expected or FROM_THE_COLUMN, cases, "The expected text")
