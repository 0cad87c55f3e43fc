"""What `carnet doctor` prints, and how it ends."""

from carnet.base.errors import CarnetError
from carnet.cli.terminal import styled, table
from carnet.features.doctor import doctor as checks

_COLOURS = {"ok": "green", "absent": "dim", "failed": "red"}


def report_text(report: checks.DoctorReport) -> str:
    return table(
        [
            [styled(found.state, _COLOURS[found.state]), found.name, styled(f"{found.detail} {found.next_step}")]
            for found in report.findings
        ]
    )


def require_ok(report: checks.DoctorReport) -> None:
    if not report.ok:
        failed = ", ".join(found.name for found in report.findings if found.state == "failed")
        raise CarnetError(f"These checks failed: {failed}.")
