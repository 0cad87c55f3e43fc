"""The command that lists what needs attention."""

from collections.abc import Iterator

import click

from carnet.base.errors import CarnetError
from carnet.cli.command import Call, command
from carnet.cli.present import short
from carnet.cli.terminal import styled
from carnet.core.features import provided
from carnet.core.standing import UNVERIFIED
from carnet.features.status.status import CauseGroup, Status
from carnet.features.status.status import status as read_status

_CLAIMS_LISTED = 50
_BARE_CAUSES_LISTED = 10


@command()
@click.option("--check", is_flag=True, help="Exit with 1 if anything needs attention, as a CI job wants.")
@click.option("--strict", is_flag=True, help="With --check, also if anything cannot be checked here.")
@click.option("--map", "as_map", is_flag=True, help="Show the study's evidence map instead, from data to manuscript.")
def status(call: Call, check: bool, strict: bool, as_map: bool) -> None:
    """Check every cited file, and list all that needs attention."""
    if as_map and (check or strict):
        raise click.UsageError("--map checks nothing. Leave out --check and --strict.")
    if as_map:
        for show in provided("status_map"):
            show(call)
        return
    if strict and not check:
        raise click.UsageError("--strict goes with --check.")
    found = read_status(call.study if call.named_study else call.notebook, watch=call.watch)
    call.present(found, _as_text)
    if check and not found.ok:
        raise CarnetError("The notebook needs attention.")
    if strict and found.not_checked:
        raise CarnetError("Some claims rest on what cannot be checked here.")


def _as_text(found: Status) -> str:
    sections = {
        "In git, and should not be": [styled(text, "yellow") for text in found.in_git],
        "Needs review": list(_causes(found, [group for group in found.causes if group.cause != UNVERIFIED])),
        "Unverified": list(_causes(found, [group for group in found.causes if group.cause == UNVERIFIED])),
        "Damage": [styled(str(fault)) for fault in (*found.plan_errors, *found.problems)],
        "Kept out of git": [styled(text) for text in found.kept_out_of_git],
        "Waiting for your approval": [
            _line(review.id, review.title)
            + styled(f"  `carnet approve {review.id[:8]}` or `carnet reviews --dismiss {review.id[:8]}`", "dim")
            for review in found.reviews
        ],
        "Not checked here": _first([styled(group.summary) for group in found.not_checked]),
        "Open": [
            line
            for one in found.open
            for line in (_line(one.id, f"{one.kind}  {one.title} [{one.state}]"), styled(f"    {one.next_step}", "dim"))
        ],
    }
    shown = ["\n  ".join([styled(title, "bold"), *lines]) for title, lines in sections.items() if lines]
    calm = styled(f"{found.verdict}. Citations checked: {found.checked:,}.", "green")
    return "\n\n".join([calm, *shown] if found.verdict else shown)


def _causes(found: Status, groups: list[CauseGroup]) -> Iterator[str]:
    claims = found.flagged
    for group in (group for group in groups if group.listed):
        yield styled(group.summary, "yellow")
        listed = [claims[id] for id in group.listed if id in claims]
        yield from (f"  {_line(one.id, f'{one.kind}  {one.title}')}" for one in listed[:_CLAIMS_LISTED])
        if len(listed) > _CLAIMS_LISTED:
            yield f"  and {len(listed) - _CLAIMS_LISTED:,} more, which --json lists"
        yield styled(f"  {group.action}", "dim")
    bare = (group for group in groups if not group.listed)
    yield from _first([styled(group.summary, "yellow") + styled(", listed above", "dim") for group in bare])


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - _BARE_CAUSES_LISTED
    return lines[:_BARE_CAUSES_LISTED] + [f"and {more:,} more, which --json lists"] * (more > 0)


def _line(record_id: str, text: str) -> str:
    return f"{short(record_id)}  {styled(text)}"
