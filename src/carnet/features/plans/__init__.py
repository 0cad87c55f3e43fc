"""Analysis plans: reviewed, frozen, and departed from on the record."""

from carnet.core.features import Feature, Kind

FEATURE = Feature(
    kinds={
        "analysis-plan": Kind(".plan:FrozenPlan", template="analysis_plan"),
        "deviation": Kind(".plan:Deviation", template="deviation"),
    },
    operations=[".revisions", ".freezing", ".deviations"],
    reviews={"freeze": ".freezing:FreezeAction", "deviate": ".deviations:DeviateAction"},
    commands={"Keeping claims checked": {"plan": ".commands:plan"}},
    pages=[".pages"],
    api={
        "draft_plan": ".freezing:draft_plan",
        "plan_history": ".revisions:plan_history",
        "deviate": ".deviations:deviate",
        "draft_deviation": ".deviations:draft_deviation",
    },
)
