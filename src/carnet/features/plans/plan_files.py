"""A plan as a file: JSON or TOML."""

from pathlib import Path

from carnet.base.documents import read_document
from carnet.base.errors import BadInput
from carnet.base.model import validated
from carnet.features.plans.plan import Plan, described_fields


def read_plan(path: Path) -> Plan:
    fields = read_document(path)
    try:
        return validated(Plan, fields)
    except BadInput as error:
        raise BadInput(f"{path}: {error}", "`carnet plan template` prints every field.") from None


def plan_template() -> str:
    """Every field, blank, so that none can be frozen unanswered."""
    lines = ['# No field may stay blank. "unknown" is an answer.']
    for name, about in described_fields().items():
        choices = f" One of: {', '.join(about['enum'])}." if about["enum"] else ""
        blank = {"hypothesis": '# hypothesis = ""', "datasets": "datasets = []"}.get(name, f'{name} = ""')
        lines += ["", f"# {about['description']}{choices}", blank]
    return "\n".join(lines)
