"""Stress tests: does a result survive other reasonable choices?"""

from carnet.core.features import Feature, Kind, Quotes

FEATURE = Feature(
    kinds={
        "stress-test": Kind(
            ".record:StressTest",
            template="stress_test",
            is_job=True,
            is_made_of_parts=True,
            card_hint="Its card is its `result_id`, which `carnet show {id}` gives as Result card.",
        ),
        "attempts": Kind(),
        "attempt": Kind(".record:AttemptItem", template="attempt", quotes=Quotes(("log", "reason", "notes"))),
    },
    relations={"under-plan": "Used by"},
    operations=[".preparing", ".record"],
    reviews={"stress": ".preparing:StressAction"},
    commands={"Keeping claims checked": {"stress": ".commands:stress"}},
    pages=[".pages"],
    api={"stress_test": ".preparing:stress_test", "stress_attempts": ".record:list_attempts"},
    provides={"end_of_stress": [".commands:end"], "cards": [".card:StressCard"]},
)
