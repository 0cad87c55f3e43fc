"""The briefing: where things stand, built from the record with no model, afresh each time, within a budget."""

from carnet.core.features import Feature

FEATURE = Feature(
    operations=[".assembly"],
    commands={"Reading": {"briefing": ".commands:briefing"}},
    pages=[".pages"],
    api={"briefing": ".assembly:briefing"},
)
