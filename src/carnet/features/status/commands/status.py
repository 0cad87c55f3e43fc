"""The command that lists what needs attention."""

from collections.abc import Iterator
from itertools import chain

import click

from carnet.base.errors import CarnetError
from carnet.cli.command import Call, command
from carnet.cli.present import short
from carnet.cli.terminal import say, styled
from carnet.features.status.status import Flagged, Status
from carnet.features.status.status import status as read_status

_CAUSES_LISTED = 5


@command()
@click.option("--check", is_flag=True, help="Exit with 1 if anything needs attention, as a CI job wants.")
def status(call: Call, check: bool) -> None:
    """Check every cited file, and list all that needs attention."""
    found = read_status(call.study if call.named_study else call.notebook, watch=call.watch)
    call.present(found, _as_text)
    if found.needs_review or found.in_doubt:
        say('\n`carnet accept ID --reason "…"` shows what changed, and asks. Or correct the entry.', "dim")
    if check and not found.ok:
        raise CarnetError("The notebook needs attention.")


def _as_text(found: Status) -> str:
    sections = {
        "In git, and should not be": [styled(text, "yellow") for text in found.in_git],
        "Needs review": [line for item in found.needs_review for line in _flagged(item)],
        "Unverified": [line for item in found.unverified for line in _flagged(item)],
        "In doubt: made from a file that has changed": list(_in_doubt(found)),
        "Damage": [styled(str(fault)) for fault in (*found.plan_errors, *found.problems)],
        "Kept out of git": [styled(text) for text in found.kept_out_of_git],
        "Waiting for your approval": [_line(review.id, review.title) for review in found.reviews],
    }
    shown = ["\n  ".join([styled(title, "bold"), *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join(shown) or styled(f"Nothing needs attention. Citations checked: {found.checked:,}.", "green")


def _flagged(item: Flagged) -> list[str]:
    lines = [_line(item.id, f"{item.kind}  {item.title}")]
    for cause in item.causes[:_CAUSES_LISTED]:
        cited_by = "" if cause.record == item.id else f", cited by {cause.record[:8]}"
        lines.append(styled(f"    {cause.path}: {cause.freshness}{cited_by}. {cause.reason}".rstrip(), "yellow"))
    if len(item.causes) > _CAUSES_LISTED:
        lines.append(f"    and {len(item.causes) - _CAUSES_LISTED:,} more")
    return lines


def _in_doubt(found: Status) -> Iterator[str]:
    claims: dict[str, list[str]] = {}
    for doubt in found.in_doubt:
        lines = claims.setdefault(doubt.id, [_line(doubt.id, f"{doubt.kind}  {doubt.title}")])
        lines.append(styled(f"    {doubt.path}: {doubt.freshness}, read by step {doubt.step[:8]}.", "yellow"))
    return chain.from_iterable(claims.values())


def _line(record_id: str, text: str) -> str:
    return f"{short(record_id)}  {styled(text)}"
