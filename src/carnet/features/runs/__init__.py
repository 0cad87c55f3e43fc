"""Runs: a prompt sent to a model, and what came back."""

from carnet.core.features import Feature, Kind

FEATURE = Feature(
    kinds={"run": Kind(".run:Run", template="run", is_job=True)},
    operations=[".submit", ".wire", ".changes", ".destinations"],
    commands={
        "Models and runs": {
            "run": ".commands.runs:run",
            "wire": ".commands.runs:wire",
            "changes": ".commands.changes:changes",
        }
    },
    pages=[".pages"],
    routes=[".routes"],
    api={"run": ".submit:run", "Run": ".run:Run", "wire": ".wire:read_wire", "changes": ".changes:read_changes"},
)
