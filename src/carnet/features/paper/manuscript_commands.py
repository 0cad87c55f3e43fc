"""Checking, syncing and tying a manuscript on the terminal."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from carnet.base.errors import CarnetError
from carnet.base.wording import counted
from carnet.cli.command import Call, command, yes_option
from carnet.cli.terminal import say, styled
from carnet.core.files.paths import Places
from carnet.features.paper.check import check_manuscript
from carnet.features.paper.report import Check, Located

if TYPE_CHECKING:
    from carnet.core.items import Item
    from carnet.core.reviews import Review
    from carnet.features.paper.sync import Synced

_UNTIED_LISTED = 10


@command()
@click.argument("manuscript")
@click.option("--all", "lists_all", is_flag=True, help="List every number that is not tied, and what was dismissed.")
def check(call: Call, manuscript: str, lists_all: bool) -> None:
    """Name each sentence that no longer agrees with its evidence.

    MANUSCRIPT is the main .tex, .qmd, .md or .docx file. Exits 1 if there is a problem. From then on, `carnet status`
    checks it too.
    """
    found = check_manuscript(call.notebook, manuscript)
    call.present(found, lambda _: "\n".join(_lines(call, found, lists_all)))
    if not found.ok:
        dismiss = f'carnet paper dismiss {manuscript} KEY --reason "…"'
        raise CarnetError(
            f"{manuscript} has {counted(len(found.problems), 'problem')}.",
            f"If a sentence is right as it is, say why with `{dismiss}`.",
        )


def file_and_line(call: Call, place: Located) -> str:
    """From the current folder, as an editor wants it."""
    return f"{os.path.relpath(Places(call.notebook).where(place.file), call.notebook.opened_from)}:{place.line}"


def _lines(call: Call, found: Check, lists_all: bool) -> Iterator[str]:
    for problem in found.problems:
        said = f"{styled(problem.text + '.', 'yellow')} {styled(problem.remedy)} {styled(f'[{problem.key}]', 'dim')}"
        yield f"{styled(file_and_line(call, problem) + ':', 'bold')} {said}"
        yield from [styled(f"    {problem.sentence}")] * bool(problem.sentence)
    yield from [""] * bool(found.problems)
    yield from (styled(text, "yellow") for text in found.notices)
    clear = "No problems in the rest. " if found.not_checked else "No problems. "
    yield styled(clear * found.ok, "green") + tally(found)
    # Only problems are in the form that editors jump to.
    most, untied = None if lists_all else _UNTIED_LISTED, found.untied
    for kind, heading in {"number": "Not tied", "figure": "Figures that no recorded step made"}.items():
        places = [place for place in untied if place.kind == kind]
        listed = [f"{place.text or place.name} ({place.file}, line {place.line})" for place in places[:most]]
        listed += [f"and {len(places) - len(listed):,} more, which --all lists"] * (len(places) > len(listed))
        yield from [styled("\n  ".join([f"{heading}:", *listed]), "dim")] * bool(places)
    for one in found.dismissed if lists_all else ():
        yield styled(f"Dismissed ({one.file}, line {one.line}): {one.text}. {one.dismissed}", "dim")


def tally(found: Check) -> str:
    dismissed = f" Dismissed: {len(found.dismissed):,}." * bool(found.dismissed)
    return f"Tied: {found.tied:,} of {counted(found.numbers, 'number')}.{dismissed}"


def forgotten(name: str) -> str:
    return styled(f"{name} is no longer checked.")


@command()
@click.argument("manuscript")
@yes_option
def sync(call: Call, manuscript: str, yes: bool) -> None:
    """Show the old and new values, and write them where the manuscript's own tool reads them.

    That is carnet-values.tex for LaTeX, and _variables.yml for Quarto and Pandoc. Your prose is never edited.
    """
    from carnet.cli.reviews import carry_out
    from carnet.features.paper.sync import NOT_WRITTEN, Synced, prepare_sync

    if not isinstance(found := prepare_sync(call.notebook, manuscript), Synced):
        return carry_out(call, found, yes)
    say("\n".join(found.notices), "yellow")
    state = "was left as it is" if any(one.startswith(NOT_WRITTEN) for one in found.notices) else "is up to date"
    is_there = Places(call.notebook).where(found.file).exists()
    said = f"{found.file} {state}." if is_there else f"There is no value to write, so {found.file} was not made."
    return call.present(found, lambda _: styled(said))


def end_sync(call: Call, review: "Review", manuscript: "Item") -> None:
    from carnet.features.paper.sync import synced_by

    call.present(synced_by(review), _written)


def _written(synced: "Synced") -> str:
    from carnet.features.paper.sync import what_is_written

    return styled(f"Wrote {what_is_written(synced)}.", "green")


@command()
@click.argument("manuscript")
@click.option("--choose", metavar="KEY=N", multiple=True, help="Tie that number to its Nth match. 0 is none.")
@click.option("--like", metavar="PATH", help="An earlier name of the manuscript, whose ties it takes over.")
@yes_option
def tie(call: Call, manuscript: str, choose: tuple[str, ...], like: str | None, yes: bool) -> None:
    """Tie the typed numbers of a written paper to the recorded results that they match.

    Those with one clear match are proposed together, and a terminal asks about the rest. The manuscript is not edited.
    """
    from carnet.cli.reviews import carry_out
    from carnet.features.paper.tying import tie_numbers

    if wrong := [typed for typed in choose if not typed.partition("=")[2].isdecimal()]:
        raise click.UsageError(f"--choose takes KEY=N, and {wrong[0]!r} is not that.")
    chosen = {key: int(choice) for key, _, choice in (typed.partition("=") for typed in choose)}
    if not (choose or like) and (found := check_manuscript(call.notebook, manuscript)).tied == found.numbers:
        return call.present(found, lambda _: styled(f"There is nothing left to tie. {tally(found)}", "green"))
    if call.can_ask and call.notebook.author.role == "person" and not (yes or choose or like or call.as_json):
        chosen = dict(_ask_about_unclear(call, manuscript))
    return carry_out(call, tie_numbers(call.notebook, manuscript, choose=chosen, like=like), yes)


def _ask_about_unclear(call: Call, manuscript: str) -> Iterator[tuple[str, int]]:
    from carnet.features.paper.proposals import propose_ties

    unclear = [one for one in propose_ties(call.notebook, manuscript) if one.matches and not one.is_clear]
    for number, one in enumerate(unclear, 1):
        say(f"\n── {number} of {len(unclear)} · {file_and_line(call, one)} ──", "dim")
        say(one.sentence)
        say(f"What is {one.text}?", "bold")
        say("\n".join(f"  {choice}  {match}" for choice, match in enumerate(one.matches, 1)))
        say("  0  none of these    q  none of the rest either", "dim")
        while (key := click.getchar()) not in ["q", *map(str, range(len(one.matches) + 1))]:
            pass
        if key == "q":
            return
        yield one.key, int(key)


def end_tie(call: Call, review: "Review", manuscript: "Item") -> None:
    found = check_manuscript(call.notebook, Places(call.notebook).where(manuscript.title))
    call.present(found, lambda _: "\n".join(_lines(call, found, lists_all=False)))
