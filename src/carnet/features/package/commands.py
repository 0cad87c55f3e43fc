"""The command that makes an evidence package."""

from typing import Any

import click

from carnet.cli.command import Call, command
from carnet.cli.reviews import decide, yes_option
from carnet.cli.terminal import styled, table
from carnet.core.items import Item
from carnet.core.reviews import Review
from carnet.features.package import packaging
from carnet.features.package.record import Package


@command()
@click.argument("findings", metavar="ID...", nargs=-1, required=True)
@click.option("--output", "-o", metavar="PATH", required=True, help="The ZIP to write.")
@click.option("--exclude", metavar="ID|PATH", multiple=True, help="Leave out a record, a file or a folder. Repeatable.")
@click.option("--include", metavar="PATH", multiple=True, help="Put in a file that would be held back. Repeatable.")
@click.option("--arguments", is_flag=True, help="Keep the arguments of recorded commands.")
@click.option("--overwrite", is_flag=True, help="Replace a file that is already at PATH.")
@yes_option
def package(call: Call, /, yes: bool, **options: Any) -> None:
    """Review and build a ZIP of findings and their evidence, for a reviewer.

    It gathers what each finding rests on, and what challenges it.
    """
    review = packaging.package(call.notebook, **options, watch=call.watch)
    assert isinstance(review, Review)
    end(call, review, decide(call, review, yes))


def end(call: Call, review: Review, done: Item) -> None:
    call.present(packaging.built(review, done), _as_text)


def _as_text(made: Package) -> str:
    facts = {"Wrote": f"{made.path} ({made.size:,} bytes)", "ZIP": made.sha256, "Contents": made.contents_sha256}
    rows = table([[styled(name, "dim"), styled(str(value))] for name, value in facts.items()])
    advice = f"These SHA-256 digests are in the record {made.id[:8]}. Send one to your reviewer apart from the ZIP."
    return f"{rows}\n{styled(advice, 'dim')}"
