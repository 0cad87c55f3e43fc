"""Provenance: commands that Carnet observed, the lineage of files, and reruns."""

from carnet.core.features import Command, Feature, Kind

FEATURE = Feature(
    kinds={
        "step": Kind(".step:Step", template="step", is_job=True),
        "rerun": Kind(".rerun:Rerun", template="rerun", is_job=True),
    },
    operations=[".lineage", ".rerun"],
    reviews={"rerun": ".rerun:RerunAction"},
    first_week=["exec", "why"],
    commands={
        "Provenance": {
            "exec": ".commands:exec_",
            "why": Command(
                ".lineage:why",
                ".commands:lineage_text",
                spelling={"path": "FILE"},
                help="Show the steps, script and data behind a file, and the claims that cite it.\n\n"
                "A renamed copy is found by its bytes, wherever it lies.",
            ),
            "rerun": Command(
                ".rerun:prepare_rerun",
                help="Repeat a step in a scratch copy of its inputs, and compare.\n\nExits 1 unless it was reproduced.",
            ),
        }
    },
    pages=[".pages"],
    api={
        "execute": ".observe:execute",
        "Step": ".step:Step",
        "why": ".lineage:why",
        "rerun": ".rerun:rerun",
        "load_ipython_extension": ".jupyter:load_ipython_extension",
        "unload_ipython_extension": ".jupyter:unload_ipython_extension",
    },
    provides={"evictable copies": [".eviction:unclaimed"]},
)
