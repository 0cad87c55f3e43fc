"""Records in Jupyter. Whatever they hold is escaped, and the styles follow the theme of the page."""

from html import escape
from typing import Any

from carnet.base.wording import clipped
from carnet.core.items import Item
from carnet.features.steps.lineage import Lineage
from carnet.features.steps.outline import outline
from carnet.features.steps.step import Step
from carnet.views.labels import badges, label

_COLOURS = {"good": "#2e8b57", "warn": "#b07400", "bad": "#cf4a40", "accent": "#4a78cf", "plain": "#80848c"}
_CARD = "border:1px solid #8884;border-radius:8px;padding:8px 12px;margin:4px 0;max-width:60em;overflow-wrap:anywhere"
_SHOWN_CHARACTERS = 2_400
_SHOWN_FILES = 12
_SHOWN_ITEMS = 50


def register(shell: Any) -> None:
    formatters = shell.display_formatter.formatters
    formatters["text/html"].for_type(Item, as_html)
    formatters["text/html"].for_type(list, _list_as_html)
    formatters["text/plain"].for_type(Item, lambda item, printer, cycle: printer.text(_one_line(item)))
    formatters["text/plain"].for_type(Lineage, lambda found, printer, cycle: printer.text(_as_text(found)))


def as_html(item: Item) -> str:
    chips = "".join(
        f' <span style="color:{_COLOURS[badge.tone]}">● {escape(badge.text)}</span>' for badge in badges(item)
    )
    byline = escape(f"{item.by.name} · {item.at.astimezone():%Y-%m-%d %H:%M} · {item.id[:8]}")
    texts = [item.body, *(str(getattr(item, name, "") or "") for name in ("answer", "output", "error"))]
    parts = [
        f'<small><b>{escape(label(item.kind).upper())}</b>{chips} <span style="opacity:.7">· {byline}</span></small>',
        f"<b>{escape(item.title)}</b>",
        *(
            f'<div style="white-space:pre-wrap">{escape(clipped(text, _SHOWN_CHARACTERS))}</div>'
            for text in texts
            if text
        ),
        *(f"<small>{escape(label(link.rel))} → {escape(link.title)}</small>" for link in item.links[:_SHOWN_FILES]),
        *(f"<small>{escape(line)}</small>" for line in _files(item)[:_SHOWN_FILES]),
    ]
    return f'<div style="{_CARD}">{"".join(f"<div>{part}</div>" for part in parts)}</div>'


def _list_as_html(items: list[object]) -> str | None:
    """None leaves any other list to Jupyter."""
    shown = [item for item in items[:_SHOWN_ITEMS] if isinstance(item, Item)]
    if not shown or len(shown) < len(items[:_SHOWN_ITEMS]):
        return None
    more = f"<small>and {len(items) - len(shown):,} more</small>" if len(items) > len(shown) else ""
    return "".join(map(as_html, shown)) + more


def _files(item: Item) -> list[str]:
    if isinstance(item, Step):
        sides = {"Read": item.inputs, "Wrote": item.outputs}
        return [f"{verb} {edge.path} ({edge.how})" for verb, edges in sides.items() for edge in edges]
    return [f"Cites {cited.path} ({cited.freshness})" for cited in item.citations]


def _one_line(item: Item) -> str:
    return f"<{item.kind} {item.id[:8]} {item.title!r}{''.join(f', {badge.text}' for badge in badges(item))}>"


def _as_text(found: Lineage) -> str:
    return "\n".join("".join(text for text, _ in line) for line in outline(found))
