"""`carnet doctor`: whether this installation, this notebook and an endpoint work."""

from carnet.core.features import Feature

FEATURE = Feature(
    commands={"The notebook": {"doctor": ".commands:doctor"}},
    api={"doctor": ".doctor:doctor"},
)
