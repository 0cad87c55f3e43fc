"""What needs review, and accepting a change."""

from carnet.core.features import Feature

FEATURE = Feature(
    operations=[".status", ".accepting"],
    reviews={"accept": ".accepting:AcceptAction"},
    commands={
        "Keeping claims checked": {
            "status": ".commands.status:status",
            "diff": ".commands.citations:diff",
            "accept": ".commands.citations:accept",
            "roots": ".commands.citations:roots",
            "usage": ".commands.citations:usage",
            "prune": ".commands.citations:prune",
        }
    },
    pages=[".pages"],
    api={"status": ".status:status", "accept": ".accepting:accept"},
)
