"""Prints the JSON Schema of script files."""

import json

from stopreason.scripts.files.definition import SCHEMA

print(json.dumps(SCHEMA, indent=2))
