"""The example study that `carnet demo` records."""

from carnet.core.features import Feature

FEATURE = Feature(
    commands={"The notebook": {"demo": ".commands:demo"}},
)
