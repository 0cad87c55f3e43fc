"""Where prompts go: endpoints, the streaming client, and the model servers that Carnet starts."""

from carnet.core.features import Feature, Kind

FEATURE = Feature(
    kinds={
        "download": Kind("carnet.core.jobs:JobItem", is_job=True),
        "start": Kind("carnet.core.jobs:JobItem", is_job=True),
    },
    operations=[".endpoints", ".models", ".pools"],
    commands={
        "Models and runs": {
            "models": ".commands.models:models",
            "pools": ".commands.pools:pools",
            "endpoints": ".commands.endpoints:endpoints",
        }
    },
    pages=[".pages"],
    api={"models": ".models", "pools": ".pools", "endpoints": ".endpoints"},
)
