"""Comparisons: named conditions over a table of cases, scored and summarised."""

from carnet.core.features import Feature, Kind

FEATURE = Feature(
    kinds={
        "comparison": Kind(".comparison:Comparison", template="comparison", is_job=True, is_made_of_parts=True),
        "scoring": Kind("carnet.core.jobs:JobItem", template="comparison_part", is_job=True),
        "sitting": Kind(template="comparison_part"),
        "batch": Kind(template="comparison_part"),
        "scorer": Kind(template="comparison_part"),
    },
    operations=[".comparing", ".preview", ".scoring", ".judging", ".labelling", ".results", ".grid"],
    commands={
        "Models and runs": {"compare": ".commands.compare:compare", "comparisons": ".commands.comparisons:comparisons"}
    },
    pages=[".pages"],
    api={"comparisons": ".api"},
    provides={"cards": [".card:ComparisonCard"]},
)
