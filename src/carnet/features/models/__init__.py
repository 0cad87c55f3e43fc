"""Where prompts go: endpoints, the streaming client, and the model servers that Carnet starts."""

from carnet.core.features import Command, Feature, Group, Kind

_MODELS = Group(
    "List, download, start and stop local models.",
    {
        "list": Command(
            ".models:list_models",
            ".terminal:models",
            help="List the library, with sizes and what is running, and any hf: model that is running.",
            if_empty="The library is empty. `carnet models start` fetches a small model; "
            "`carnet models suggest` lists more.",
        ),
        "suggest": Command(".models:suggest", ".terminal:suggestions"),
        "download": Command(".models:download", ".terminal:model"),
        "add": Command(".models:add", ".terminal:model"),
        "remove": Command(".models:remove", says="Removed {name}."),
        "context": Command(".models:set_context", ".terminal:model", spelling={"context": "TOKENS"}),
        "start": Command(".models:start", ".terminal:server", spelling={"context": "--context TOKENS"}),
        "stop": Command(".models:stop", ".terminal:stopped"),
        "log": Command(".models:log", ".terminal:log"),
    },
)
_POOLS = Group(
    "Spread one model over several workers.",
    {
        "list": Command(
            ".pools:list_pools", ".terminal:pools", if_empty="There is no pool yet. See `carnet pools create --help`."
        ),
        "create": Command(
            ".pools:create",
            ".terminal:pool",
            spelling={
                "model": "--model",
                "workers": "--worker HOST",
                "context": "--context TOKENS",
                "worker_program": "--worker-program PATH",
            },
        ),
        "start": Command(
            ".pools:start", ".terminal:pool", help="Start a pool. Run on it with `carnet run --url NAME`."
        ),
        "stop": Command(".pools:stop", ".terminal:pool"),
        "remove": Command(".pools:remove", says="Removed {name}."),
        "log": Command(".pools:log", ".terminal:log"),
    },
)
_ENDPOINTS = Group(
    "List model servers, and name your own.",
    {
        "list": Command(
            ".endpoints:list_endpoints",
            ".terminal:endpoints",
            spelling={"busy": ""},
            defaults={"busy": True},
            help="List the servers that were started, named or found, and whether each is ready or busy.",
            if_empty="No server is running or named. Use `carnet models start`, or `carnet endpoints add NAME URL`.",
        ),
        "add": Command(
            ".endpoints:add",
            ".terminal:endpoint",
            spelling={"key_env": "--key-env NAME"},
            help="Remember a server, to run on it with `carnet run --url NAME`.",
        ),
        "remove": Command(".endpoints:remove", says="Removed the endpoint."),
    },
)

FEATURE = Feature(
    kinds={
        "download": Kind("carnet.core.jobs:JobItem", is_job=True),
        "start": Kind("carnet.core.jobs:JobItem", is_job=True),
    },
    operations=[".endpoints", ".models", ".pools"],
    first_week=["models"],
    commands={"Models and runs": {"models": _MODELS, "pools": _POOLS, "endpoints": _ENDPOINTS}},
    api={"models": ".models", "pools": ".pools", "endpoints": ".endpoints"},
    provides={"settings": [".settings:ModelSettings"], "is_model_endpoint": [".endpoints:is_endpoint_at"]},
)
