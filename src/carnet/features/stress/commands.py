"""How a stress test ends on a terminal."""

from carnet.cli.command import Call
from carnet.cli.present import one_line
from carnet.cli.terminal import styled, table
from carnet.core.items import Item, expect
from carnet.core.reviews import Review
from carnet.features.stress.card import NO_VERDICT, attempt_table
from carnet.features.stress.record import LISTED, StressTest, failures_first


def end(call: Call, review: Review, done: Item) -> None:
    call.present(expect(StressTest, done), _as_text)


def _as_text(test: StressTest) -> str:
    if not (test.result and test.result_id):
        return one_line(test)
    listed = attempt_table(failures_first(test.attempts)[:LISTED])
    header = [styled(name, "dim") for name in listed.columns]
    further = (
        f"{len(listed.rows)} of {test.specifications:,}, failures first. `carnet result {test.result_id[:8]}` "
        "lists them all, and `carnet show ATTEMPT` prints a log."
    )
    return "\n\n".join(
        [
            one_line(test),
            table([[styled(name, "dim"), styled(str(value))] for name, value in test.result.facts().facts]),
            table([header, *([styled(str(cell)) for cell in row] for row in listed.rows)]),
            styled(f"{further}\n{NO_VERDICT}", "dim"),
        ]
    )
