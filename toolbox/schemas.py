"""Writes the JSON Schemas: `python -m toolbox.schemas schemas`."""

import sys
from pathlib import Path

from toolbox.graph import FORMAT
from toolbox.io.saving import SaveOptions
from toolbox.registry import all_tools
from toolbox.registry.schema import as_json, graph_schema, tool_schema


def schema_files() -> dict[str, str]:
    schemas = {id: tool_schema(tool) for id, tool in all_tools().items()}
    schemas["graph"] = graph_schema(FORMAT, SaveOptions)
    return {f"{name}.json": as_json(schema) for name, schema in schemas.items()}


if __name__ == "__main__":
    for name, text in schema_files().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
