"""Where a study stands: its claims, and the map of what they rest on. Standing and `status` say what needs review."""

from carnet.core.features import Feature

FEATURE = Feature(
    operations=[".evidence_map"],
    api={"evidence_map": ".evidence_map:evidence_map"},
    provides={
        "study_opening": [".pages:opening"],
        "status_map": [".commands:show_map"],
        "export_sections": [".in_export:evidence_map"],
        "export_styles": [".in_export:style"],
    },
)
