"""The evidence map in a study's HTML export. It names only what the export shows, and as the export does."""

from functools import cache
from pathlib import Path

from jinja2 import Environment

from carnet.core.standing import Standing
from carnet.core.summary import needing_review
from carnet.features.export.rendering.reading import ExportReader
from carnet.features.overview.drawing import drawing_of
from carnet.features.overview.evidence_map import FOLD, HEADINGS, MapNode, is_named_by_gist, map_of
from carnet.features.overview.graph import FILE, NEWEST, EvidenceGraph
from carnet.views.templating import environment

_FOLDER = Path(__file__).parent


def style() -> str:
    return "".join((_FOLDER / name).read_text("utf-8") for name in ("static/map.css", "templates/exported_map.css"))


def evidence_map(reader: ExportReader, study: str) -> str:
    with reader.standing() as standing:
        graph = EvidenceGraph(standing, study, claim=None, marked=needing_review(standing, study))
    items = {item.id: item for item in reader.items([key for key in graph.vertices if key in reader.included])}
    cited = {(id, one.path) for id, item in items.items() for one in item.citations}
    shown_in = {key: key for key in items}
    for source, target in graph.edges:
        file = graph.vertices[source]
        if file.kind == FILE and (citing := [id for id in (file.record, target) if (id, file.path) in cited]):
            shown_in.setdefault(source, citing[0])
    graph.keep(shown_in)

    def titles(ids: list[str]) -> dict[str, str]:
        return {id: (is_named_by_gist(standing, id) and items[id].gist) or items[id].title for id in ids}

    def address(node: MapNode) -> str:
        return f"#{study if node.kind == FOLD else _whole(standing, reader, shown_in[node.key])}"

    if not (found := map_of(graph, (), titles)).edges:
        return ""
    variables = {"headings": HEADINGS, "newest": NEWEST, "address": address}
    return _templates().get_template("exported_map.html").render(map=found, drawing=drawing_of(found), **variables)


def _whole(standing: Standing, reader: ExportReader, id: str) -> str:
    """A part is drawn with its whole, if that is in the export."""
    parent = standing.head(id).parent
    return _whole(standing, reader, parent) if parent and parent in reader.included else id


@cache
def _templates() -> Environment:
    return environment(_FOLDER / "templates")
