"""The files that are generated from the registry. `python dev.py generate` writes them."""

from importlib import import_module
from pathlib import Path

from toolbox.graph import FORMAT
from toolbox.io.saving import SaveOptions
from toolbox.registry import load_tools
from toolbox.registry.help import render_reference_page
from toolbox.registry.schema import as_json, build_graph_schema, build_tool_schema
from toolbox.registry.stubs import render_stub


def render_graph_file_schema() -> str:
    return as_json(build_graph_schema(FORMAT, SaveOptions))


def generate_files() -> dict[str, str]:
    """By their path in the repository."""
    tools = {f"schemas/{id}.json": as_json(build_tool_schema(tool)) for id, tool in load_tools().items()}
    families = [
        tool.id.partition(".")[0] for tool in load_tools().values() if tool.__module__.startswith("toolbox.")
    ]
    packages = {"toolbox": "toolbox"} | {f"tools/{name}": f"toolbox.tools.{name}" for name in families}
    stubs = {f"{folder}/__init__.pyi": render_stub(import_module(name)) for folder, name in packages.items()}
    return (
        tools
        | stubs
        | {
            "schemas/graph.json": render_graph_file_schema(),
            "docs/tools.md": render_reference_page(),
        }
    )


if __name__ == "__main__":
    for name, text in generate_files().items():
        Path(name).write_text(text, encoding="utf-8")
