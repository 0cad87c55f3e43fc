"""What `carnet doctor` prints, and how it ends."""

from carnet.base.errors import CarnetError
from carnet.cli.terminal import styled, table
from carnet.features.doctor import doctor as checks

_COLOURS = {"ok": "green", "absent": "dim", "failed": "red"}


def checkup_text(checkup: checks.Checkup) -> str:
    return table(
        [
            [styled(found.state, _COLOURS[found.state]), found.name, styled(f"{found.detail} {found.next_step}")]
            for found in checkup.findings
        ]
    )


def require_ok(checkup: checks.Checkup) -> None:
    if not checkup.ok:
        failed = ", ".join(found.name for found in checkup.findings if found.state == "failed")
        raise CarnetError(f"These checks failed: {failed}.")
