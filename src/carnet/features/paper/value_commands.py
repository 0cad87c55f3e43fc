"""Named values as the terminal prints them."""

from carnet.cli.present import short, when
from carnet.cli.terminal import inert, styled, table
from carnet.features.paper.following import Version
from carnet.features.paper.printing import Figure, Rows
from carnet.features.paper.values import Value


def value_text(value: Value) -> str:
    reasons = [styled(f"Needs review: {reason.text}", "yellow") for reason in value.reasons]
    return "\n".join([values_text([value]), *([inert(value.text)] if value.table else []), *reasons])


def values_text(values: list[Value]) -> str:
    return table(list(map(_row, values)))


def _row(value: Value) -> list[str]:
    source = value.source if value.citations else value.source[:8]
    mark = styled("Needs review", "yellow") if value.needs_review else ""
    return [short(value.id), styled(value.name), styled(value.gist), styled(f"{source} {value.pick}", "dim"), mark]


def history_text(versions: list[Version]) -> str:
    return table(
        [
            [short(one.record or ""), styled(when(one.at) if one.at else "now", "dim"), styled(version_in_short(one))]
            for one in versions
        ]
    )


def version_in_short(version: Version) -> str:
    if isinstance(version.value, Rows):
        return f"a table, {len(version.value.rows):,} × {len(version.value.columns):,}"
    return f"{version.text}, {version.value.sha256[:12]}" if isinstance(version.value, Figure) else version.text
