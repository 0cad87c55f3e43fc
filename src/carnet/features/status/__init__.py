"""What needs review, and accepting a change."""

from carnet.core.features import Command, Feature, Group

FEATURE = Feature(
    operations=[".status", ".accepting"],
    reviews={"accept": ".accepting:AcceptAction"},
    first_week=["status"],
    commands={
        "Keeping claims checked": {
            "status": ".commands.status:status",
            "diff": Command(
                "carnet.core.files.diffs:diff",
                ".commands.citations:diff_text",
                then=".commands.citations:advise_on_diff",
                help="Show how a file differs now from when a record cited it.",
            ),
            "accept": Command(
                ".accepting:accept",
                spelling={"reason": "--reason", "paths": "PATH"},
                help="Clear Needs review, by accepting what a record rests on as it is now.",
            ),
            "roots": Group(
                "Data roots: folders outside the project.",
                {
                    "list": Command("carnet.core.preferences:list_roots", ".commands.citations:roots_text"),
                    "add": Command("carnet.core.preferences:add_root", ".commands.citations:roots_text"),
                    "remove": Command("carnet.core.preferences:remove_root", ".commands.citations:roots_text"),
                },
            ),
            "usage": Command(
                "carnet.core.files.pruning:usage",
                ".commands.citations:usage_text",
                help="Show what retained bytes take up.",
            ),
            "prune": ".commands.citations:prune",
        }
    },
    api={"status": ".status:status", "accept": ".accepting:accept"},
    provides={"agent_reading_tools": [".for_agents:status"]},
)
