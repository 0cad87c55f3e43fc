"""The example study that `carnet demo` records."""

from carnet.core.features import Feature

FEATURE = Feature(
    first_week=["demo"],
    commands={"The notebook": {"demo": ".commands:demo"}},
)
