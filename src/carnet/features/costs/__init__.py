"""What model calls cost."""

from carnet.core.features import Command, Feature, Group, Kind

FEATURE = Feature(
    kinds={"model-call": Kind()},
    operations=[".accounting"],
    commands={
        "Agents": {
            "costs": Group(
                "Show what model calls have cost, and give prices.",
                {
                    "show": Command(".accounting:costs", ".commands:costs_text", defaults={"limit": 10}),
                    "price": ".commands:price",
                },
            )
        }
    },
    api={"costs": ".accounting:costs"},
)
