"""What a comparison's result rests on, for the walk of `core/standing.py`."""

from collections.abc import Iterator

from carnet.core.kinds import CARD
from carnet.core.standing import Ground, Node, Standing
from carnet.store.selection import Selection


def rests_on(standing: Standing, node: Node) -> Iterator[Ground]:
    """Its cases, its design and its directions.

    A card that was scored on a later version of a file cites that itself, in its place.
    """
    index = standing.index
    cards = (
        [node.part] if node.part else index.ids(Selection(kinds=[CARD], linked_to=node.id, parts=True, current=True))
    )
    own = {cited.path for cited in index.citations(cards)}
    for cited in index.citations([node.id]):
        if cited.path not in own and (reason := standing.moved(cited)):
            yield reason.model_copy(update={"remedy": "carnet update"}) if reason.cause == "changed" else reason
    additions = index.ids(Selection(kinds=["addition"], linked_to=node.id, parts=True))
    for link in index.links_from([node.id, *additions], "computed-with"):
        yield from standing.current(node.id, standing.head(link.target))
