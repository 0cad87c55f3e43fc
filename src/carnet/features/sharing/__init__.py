"""Sharing studies through git."""

from carnet.core.features import Feature, Kind

FEATURE = Feature(
    kinds={"sharing": Kind()},
    operations=[".sharing"],
    reviews={"share": ".sharing:ShareAction"},
    commands={"In and out": {"share": ".commands:share"}},
    api={"share": ".sharing:share"},
)
