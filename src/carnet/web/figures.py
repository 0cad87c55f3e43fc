"""A card's figures: as a response of their own, or drawn into a page."""

from collections.abc import Iterable
from typing import Literal

from fastapi import Response

from carnet.views import vega
from carnet.views.plots import Block, Figure
from carnet.web.files import SANDBOXED

FigureFormat = Literal["svg", "pdf"]

# A browser's PDF viewer refuses to run in a sandbox. With nosniff, nothing else can be made of these bytes.
PDF_POLICY = {"Content-Security-Policy": "default-src 'none'; frame-ancestors 'self'"}


def figure_response(figure: Figure, format: FigureFormat) -> Response:
    if format == "pdf":
        return Response(vega.to_pdf(figure.spec()), media_type="application/pdf", headers=PDF_POLICY)
    return Response(vega.to_svg(figure.spec()), media_type="image/svg+xml", headers=SANDBOXED)


def drawn(blocks: Iterable[Block]) -> list[str]:
    """The data URL of each figure among the blocks."""
    return [vega.to_data_url(block.spec()) for block in blocks if isinstance(block, Figure)]
