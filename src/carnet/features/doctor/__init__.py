"""`carnet doctor`: whether this installation, this notebook and an endpoint work."""

from carnet.core.features import Command, Feature

FEATURE = Feature(
    commands={
        "The notebook": {
            "doctor": Command(
                ".doctor:doctor",
                ".commands:report_text",
                then=".commands:require_ok",
                spelling={"key_env": "--key-env NAME"},
            )
        }
    },
    api={"doctor": ".doctor:doctor"},
)
