"""Prints the JSON export's schema, for docs/export.schema.json."""

import json

from carnet.features.export.rendering.json_form import schema

print(json.dumps(schema(), indent=1))
