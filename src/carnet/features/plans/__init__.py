"""Analysis plans: reviewed, frozen, and departed from on the record."""

from carnet.core.features import Command, Feature, Group, Kind

FEATURE = Feature(
    kinds={
        "analysis-plan": Kind(
            ".plan:FrozenPlan",
            template="analysis_plan",
            if_wrong="freeze a revision, with `carnet plan freeze HYPOTHESIS --file PLAN --reason …`. "
            "Or record a deviation, with `carnet plan deviate {id}`, and then accept the change",
        ),
        "deviation": Kind(".plan:Deviation", template="deviation"),
    },
    relations={"concerns": "Plan history", "departs-from": "Deviation", "after": "Next"},
    weak_relations=["after"],
    operations=[".history", ".freezing", ".deviations"],
    reviews={"freeze": ".freezing:FreezeAction", "deviate": ".deviations:DeviateAction"},
    commands={
        "Keeping claims checked": {
            "plan": Group(
                "Freeze an analysis plan, and record deviations.",
                {
                    "template": ".commands:template",
                    "freeze": ".commands:freeze",
                    "deviate": Command(
                        ".deviations:deviate",
                        spelling={"field": "--field"},
                        help="Record a departure from one revision, named by its id.",
                    ),
                    "show": Command(
                        ".history:plan_history",
                        ".commands:history_text",
                        then=".commands:advise",
                        spelling={"id": "HYPOTHESIS"},
                    ),
                },
                first_is_default=False,
            )
        }
    },
    api={
        "draft_plan": ".freezing:draft_plan",
        "plan_history": ".history:plan_history",
        "deviate": ".deviations:deviate",
        "draft_deviation": ".deviations:draft_deviation",
    },
)
