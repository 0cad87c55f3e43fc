"""Runs: a prompt sent to a model, and what came back."""

from carnet.core.features import Command, Feature, Kind, Quotes

_KEEPS = ("trial", "model", "served_model", "identity", "finish_reason", "usage", "timings", "http_status", "api")
_EARLIER = ("follows", "revises")
_QUOTES = Quotes(("*",), keeps=_KEEPS, files=True, through=(*_EARLIER, "history"), asks_first=True)
_RUN = Kind(".run:Run", "run", is_job=True, continues=_EARLIER, quotes=_QUOTES, shows_work=True, is_numerous=True)

FEATURE = Feature(
    kinds={"run": _RUN, "tool-round": Kind(".rounds:Round", redacted_with=("run",), quotes=_QUOTES)},
    relations={"revises": "Revised in", "follows": "Followed up in"},
    operations=[".submit", ".wire", ".changes"],
    first_week=["run"],
    commands={
        "Models and runs": {
            "run": ".commands:run",
            "wire": Command(
                ".wire:read_wire", ".commands:wire_text", help="Show a run's exact request and raw response."
            ),
            "changes": Command(
                ".changes:read_changes",
                ".commands:changes_text",
                help="Show a run's lineage, and what it changed from the run before.",
            ),
        }
    },
    api={"run": ".submit:run", "Run": ".run:Run", "wire": ".wire:read_wire", "changes": ".changes:read_changes"},
    provides={"text_of_run": [".wire:follow"], "page_variables": [".pages:variables"], "streams": [".routes:run_text"]},
)
