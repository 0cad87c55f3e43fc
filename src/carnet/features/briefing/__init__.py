"""The briefing: where things stand, built from the record with no model, afresh each time, within a budget."""

from carnet.core.features import Command, Feature

FEATURE = Feature(
    operations=[".assembly"],
    commands={
        "Reading": {
            "briefing": Command(
                ".assembly:briefing",
                ".commands:briefing_text",
                help="Say where things stand, as an agent is told it.",
                spelling={"scope": "--all", "writes_to": ""},
            )
        }
    },
    api={"briefing": ".assembly:briefing"},
)
