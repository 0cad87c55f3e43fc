"""Exports: Markdown, HTML, JSON, ZIP, a folder and `.eln`."""

from carnet.core.features import Feature

FEATURE = Feature(
    first_week=["export"],
    commands={"In and out": {"export": ".commands:export"}},
    api={"export": ".exporting:export"},
)
