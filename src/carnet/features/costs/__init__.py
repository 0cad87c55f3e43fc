"""What model calls cost."""

from carnet.core.features import Feature, Kind

FEATURE = Feature(
    kinds={"model-call": Kind()},
    operations=[".ledger"],
    commands={"Agents": {"costs": ".commands:costs"}},
    api={"costs": ".ledger:costs"},
)
