"""Bringing records in: from Carnet's own exports, and from other notebooks."""

from carnet.core.features import Feature

FEATURE = Feature(
    operations=[".importer"],
    commands={"In and out": {"import": ".commands:import_"}},
    routes=[".routes"],
    provides={"streams": [".routes:import_jobs"]},
    api={"import_from": ".importer:import_from"},
)
