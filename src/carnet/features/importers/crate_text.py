"""What another notebook wrote about an item, as Markdown and tags."""

import json
import re

from carnet.base import limits
from carnet.features.importers.crate_graph import Graph, Node, is_address, is_file, listed
from carnet.features.importers.documents import Damaged
from carnet.views.markdown import escaped

_HTML = re.compile(r"(?i)</(p|div|h\d|li|td|span|a|b|i|em|strong|pre)>|<br\s*/?>")
_CELL_CHARACTERS = 500  # eLabFTW repeats all its fields as one value of JSON.


def body_of(graph: Graph, node: Node) -> str:
    parts = [_markdown(graph, node, "description"), _markdown(graph, node, "text")]
    parts += [_steps(graph, node), _measured(graph, node)]
    if is_file(node) and is_address(address := str(node.get("@id"))):
        parts.append(f"The archive holds only this file's address: {address}")
    body = "\n\n".join(dict.fromkeys(filter(None, parts)))
    if len(body) > limits.TEXT_CHARACTERS:
        raise Damaged(f"Its text is over {limits.TEXT_CHARACTERS:,} characters.")
    return body


def tags_of(graph: Graph, node: Node) -> tuple[str, ...]:
    """Keywords are one text with commas, or a list."""
    words = [graph.text({"": word}, "") for word in listed(node.get("keywords"))]
    words = words if isinstance(node.get("keywords"), list) else ",".join(words).split(",")
    tags = (" ".join(word.split()).strip("'\"")[: limits.TAG_CHARACTERS] for word in words)
    return tuple(dict.fromkeys(filter(None, tags)))[: limits.TAGS]


def _markdown(graph: Graph, node: Node, name: str) -> str:
    text = graph.text(node, name)
    holder = next(graph.all(node, name), {}) if isinstance(node.get(name), dict) else node
    media_type = graph.text(holder, "encodingFormat")
    is_stated = media_type.startswith("text/html") and (name == "text" or holder is not node)
    if len(text) > limits.TEXT_CHARACTERS or "markdown" in media_type or not (is_stated or _HTML.search(text)):
        return text
    from markdownify import markdownify

    try:
        # Without their marks, 10<sup>3</sup> would read as 103. An escaped underscore would break a formula.
        return markdownify(text, heading_style="ATX", sup_symbol="^", sub_symbol="~", escape_underscores=False).strip()
    except RecursionError:
        return text


def _steps(graph: Graph, node: Node) -> str:
    texts = filter(None, (graph.text(step, "text", "itemListElement", "name") for step in graph.all(node, "step")))
    return "\n".join(f"{number}. {' '.join(text.split())}" for number, text in enumerate(texts, 1))


def _measured(graph: Graph, node: Node) -> str:
    rows = []
    for measured in graph.all(node, "variableMeasured"):
        value = measured.get("value", "")
        stated = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        cells = [graph.text(measured, "propertyID", "name"), f"{stated} {graph.text(measured, 'unitText')}"]
        if sum(map(len, cells)) <= _CELL_CHARACTERS and any(map(str.strip, cells)):
            rows.append(" | ".join(map(escaped, cells)))
    return "\n".join(f"| {row} |" for row in ["Field | Value", "--- | ---", *rows]) if rows else ""
