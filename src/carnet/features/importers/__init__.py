"""Bringing records in: from Carnet's own exports, and from other notebooks."""

from carnet.core.features import Command, Feature

FEATURE = Feature(
    operations=[".importer"],
    commands={
        "In and out": {
            "import": Command(
                ".importer:import_from",
                ".commands:imported_text",
                then=".commands:advise",
                help="Bring in studies from Dyno, Kady, an .eln archive or an export.\n\n"
                "PATH is a file, a folder or a ZIP, and is only read. Importing it again adds only what is new.",
            )
        }
    },
    provides={"streams": [".routes:import_jobs"]},
    api={"import_from": ".importer:import_from"},
)
