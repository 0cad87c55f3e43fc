"""Bringing records in: from Carnet's own exports, other notebooks, and other tools' logs."""

from carnet.core.features import Feature

FEATURE = Feature(
    operations=[".importer"],
    commands={"In and out": {"import": ".commands:import_"}},
    provides={"streams": [".routes:import_jobs"]},
    api={"import_from": ".importer:import_from"},
)
