"""Evidence: saved artifacts, and previews of them."""

from carnet.core.features import Feature

FEATURE = Feature(
    operations=[".library"],
    commands={
        "Writing": {"attach": ".commands:attach", "card": ".commands:card"},
        "Reading": {"result": ".commands:result", "evidence": ".commands:evidence"},
    },
    pages=[".pages"],
    routes=[".routes"],
    api={"evidence": ".library"},
)
