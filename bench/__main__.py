"""Run the areas named, or all. An area is a module of this folder with `measure(bench)`, which yields Rows."""

import re
import sys
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import click

from bench.harness import KEPT, Bench, Row, attempted, table

AREAS = sorted(
    path.stem
    for path in Path(__file__).parent.glob("*.py")
    if re.search(r"^def measure\(bench", path.read_text(), re.M)
)


def rows_of(area: str, quick: bool) -> Iterator[Row]:
    with Bench(1000 if quick else 100_000, quick=quick) as bench:
        yield from import_module(f"bench.{area}").measure(bench)


@click.command()
@click.argument("areas", nargs=-1, type=click.Choice(AREAS))
@click.option("--quick", is_flag=True, help="One round of tiny work, only to see that it runs. Goals do not count.")
def main(areas: tuple[str, ...], quick: bool) -> None:
    """Measure Carnet and its peers in turn, and print each figure with its goal. Exits 1 if one is missed or absent."""
    file = KEPT / "results" / time.strftime(f"%Y-%m-%d-%H%M%S{'-quick' * quick}.md")
    file.parent.mkdir(parents=True, exist_ok=True)
    click.echo(f"The table so far is in {file}", err=True)
    rows, seconds = [], {}
    for area in areas or AREAS:
        began = time.monotonic()
        for row in attempted("the rest of this area", rows_of(area, quick)):
            click.echo(f"{area}: {row.work}: {row.carnet} ({row.peer}) {row.result} {row.verdict}", err=True)
            rows.append((area, row))
            file.write_text(f"{table(rows)}\n")
        seconds[area] = time.monotonic() - began
    took = ", ".join(f"{area} {count:.0f}" for area, count in seconds.items())
    report = "\n\n".join([table(rows), f"Seconds taken: {took}."])
    file.write_text(f"{report}\n")
    click.echo(report)
    sys.exit(0 if all(row.met is not None if quick else row.met for _, row in rows) else 1)


if __name__ == "__main__":
    main()
