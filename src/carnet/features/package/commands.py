"""How the command that makes an evidence package ends."""

from carnet.cli.command import Call
from carnet.cli.terminal import styled, table
from carnet.core.items import Item
from carnet.core.reviews import Review
from carnet.features.package import packaging
from carnet.features.package.record import Package


def end(call: Call, review: Review, done: Item) -> None:
    call.present(packaging.built(review, done), _as_text)


def _as_text(made: Package) -> str:
    facts = {"Wrote": f"{made.path} ({made.size:,} bytes)", "ZIP": made.sha256, "Contents": made.contents_sha256}
    rows = table([[styled(name, "dim"), styled(str(value))] for name, value in facts.items()])
    advice = f"These SHA-256 digests are in the record {made.id[:8]}. Send one to your reviewer apart from the ZIP."
    return f"{rows}\n{styled(advice, 'dim')}"
