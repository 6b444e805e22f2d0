"""The files that are generated from the registry. `python dev.py generate` writes them."""

from pathlib import Path

from toolbox.graph import FORMAT
from toolbox.io.saving import SaveOptions
from toolbox.reference import reference_page
from toolbox.registry import all_tools
from toolbox.registry.schema import as_json, graph_schema, tool_schema


def graph_file_schema() -> str:
    return as_json(graph_schema(FORMAT, SaveOptions))


def generated_files() -> dict[str, str]:
    """By their path in the repository."""
    tools = {f"schemas/{id}.json": as_json(tool_schema(tool)) for id, tool in all_tools().items()}
    return tools | {"schemas/graph.json": graph_file_schema(), "docs/tools.md": reference_page()}


if __name__ == "__main__":
    for name, text in generated_files().items():
        Path(name).write_text(text, encoding="utf-8")
