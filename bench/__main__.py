"""Run the areas named, or all. An area is a module of this folder with `measure(bench)`, which yields Rows."""

import re
import sys
from importlib import import_module
from pathlib import Path

import click

from bench.harness import Bench, table

AREAS = sorted(
    path.stem
    for path in Path(__file__).parent.glob("*.py")
    if re.search(r"^def measure\(bench", path.read_text(), re.M)
)
ONLY_BY_NAME = {"growth", "generation", "steering"}


@click.command()
@click.argument("areas", nargs=-1, type=click.Choice(AREAS))
@click.option("--records", default=100_000, show_default=True, help="The size of the large notebooks.")
def main(areas: tuple[str, ...], records: int) -> None:
    """Measure Carnet and its peers in turn, and print each figure with its goal. Exits 1 if a goal is missed."""
    rows = []
    for area in areas or [area for area in AREAS if area not in ONLY_BY_NAME]:
        with Bench(records) as bench:
            for row in import_module(f"bench.{area}").measure(bench):
                click.echo(f"{area}: {row.work}: {row.carnet} ({row.peer}) {row.verdict}", err=True)
                rows.append((area, row))
    click.echo(table(rows))
    sys.exit(0 if all(row.met for _, row in rows) else 1)


main()
