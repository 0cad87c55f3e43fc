"""What a comparison's result rests on, for the walk of `core/standing.py`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from carnet.core.files.freshness import Version
from carnet.core.kinds import CARD
from carnet.core.standing import NOT_CHECKED, Ground, Node, Reason, Standing
from carnet.store.record import Record
from carnet.store.selection import Selection

_RUNS = "runs:"


def scored_runs(standing: Standing, comparison: str, card: str) -> Iterator[Ground]:
    """The files behind a result, without the directions of its conditions: for what read only some of its runs."""
    yield Node(comparison, _RUNS + card)
    for cited in standing.index.citations([card] if card != comparison else []):
        yield from filter(None, [standing.moved(cited)])
        yield from standing.makers(Version.of(cited))


def rests_on(standing: Standing, node: Node) -> Iterator[Ground]:
    """Its cases, its design, the work that made those, and its directions.

    A card that was scored on a later version of a file cites that itself, in its place.
    """
    index, card = standing.index, node.part.removeprefix(_RUNS)
    current = Selection(kinds=[CARD], linked_to=node.id, parts=True, current=True)
    cards = index.ids(current) if card in ("", node.id) else [card]
    own = {cited.path for cited in index.citations(cards)}
    for cited in (cited for cited in index.citations([node.id]) if cited.path not in own):
        if reason := standing.moved(cited):
            # An update gives a result a successor. What was made from its runs stays as it is.
            is_updated = reason.cause == "changed" and not node.part.startswith(_RUNS)
            yield reason.model_copy(update={"remedy": "carnet update"}) if is_updated else reason
        yield from standing.makers(Version.of(cited))
    additions = index.ids(Selection(kinds=["addition"], linked_to=node.id, parts=True))
    with suppress(AttributeError, TypeError):  # A stranger's record may hold anything.
        designed = index.records([node.id, *additions]).values()
        if any(map(_has_a_function, designed)) or _scored_by_a_function(standing, node.id, cards):
            text = f"What a function in comparison {node.id[:8]} read was not observed"
            yield Reason(cause=NOT_CHECKED, text=text, record=node.id)
    if node.part.startswith(_RUNS):
        return
    for link in index.links_from([node.id, *additions], "computed-with"):
        yield from standing.current(node.id, standing.head(link.target))


def _has_a_function(designed: Record) -> bool:
    """As a condition, or to answer a tool."""
    design = designed.data.get("design", {})
    askings = [design, *design.get("conditions", ())]
    return any(one.get("python") for asking in askings for one in [asking, *(asking.get("tools") or ())])


def _scored_by_a_function(standing: Standing, comparison: str, cards: Iterable[str]) -> bool:
    scorers = standing.index.select(Selection(kinds=["scorer"], linked_to=comparison, parts=True))
    if not any(record.data.get("method") == "python" for record in scorers):
        return False
    from carnet.features.comparisons.scorers import scorers_of  # Slow to import, and every `status` comes here.

    functions = [one.reference for one in scorers_of(standing.notebook, comparison) if one.method == "python"]
    scored = standing.index.records(list(cards)).values()
    return any(card.data.get("card", {}).get("scorer") in functions for card in scored)
