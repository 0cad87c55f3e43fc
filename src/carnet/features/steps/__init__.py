"""Provenance: commands that Carnet observed, the lineage of files, and reruns."""

from carnet.core.features import Feature, Kind

FEATURE = Feature(
    kinds={
        "step": Kind(".step:Step", template="step", is_job=True),
        "rerun": Kind(".rerun:Rerun", template="rerun", is_job=True),
    },
    operations=[".lineage", ".rerun"],
    reviews={"rerun": ".rerun:RerunAction"},
    commands={"Provenance": {"exec": ".commands:exec_", "why": ".commands:why", "rerun": ".commands:rerun"}},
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
