"""JSON Schemas of the tools and of the graph file."""

import json
from typing import Any

from toolbox.registry.args import Args, Needs, Only, Variants
from toolbox.registry.families import find_listing
from toolbox.registry.ports import Port
from toolbox.registry.tool import Tool, load_kinds, load_tools

Schema = dict[str, Any]

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_SOURCE = {"type": "string"}


def build_tool_schema(tool: Tool[..., Any]) -> Schema:
    """Build the schema of a node that uses the tool. Keys that start with x- are for forms."""
    inputs = {name: _build_port_schema(port) for name, port in tool.inputs.items()}
    needed = [name for name, port in tool.inputs.items() if port.is_required]
    settings = build_fields_schema(tool.args, list(tool.settings))
    sections = {"tool": True, "inputs": needed, "settings": settings.get("required")}
    node = _build_closed_object(
        {
            "tool": {"const": tool.id},
            "note": {"type": "string"},
            "inputs": _build_closed_object(inputs, needed),
            "settings": settings,
        },
        [section for section, is_needed in sections.items() if is_needed],
    )
    outputs = {name: _describe_port(port) for name, port in tool.outputs.items()}
    about: Schema = {"title": tool.id, "description": tool.help, "x-keywords": tool.keywords}
    about["x-listing"] = find_listing(tool)._asdict()
    return {**_DIALECT, **about, **node, "x-outputs": outputs}


def build_graph_schema(format: int, save_options: type[Args]) -> Schema:
    paths = {"anyOf": [_SOURCE, *_build_collection_schemas()]}
    inputs = [
        _build_closed_object({name: paths, **build_fields_schema(kind.options or Args)["properties"]}, [name])
        for name, kind in load_kinds().items()
        if kind.read
    ]
    nodes = [build_tool_schema(tool) for tool in load_tools().values()]
    nodes = [{key: value for key, value in node.items() if key not in _DIALECT} for node in nodes]
    output = _build_closed_object(
        {"from": _SOURCE, **build_fields_schema(save_options)["properties"]}, ["from"]
    )
    sections = {
        "format": {"const": format},
        "note": {"type": "string"},
        "inputs": {"type": "object", "additionalProperties": {"oneOf": inputs}},
        "nodes": {"type": "object", "additionalProperties": {"oneOf": nodes}},
        "outputs": {"type": "object", "additionalProperties": {"anyOf": [_SOURCE, output]}},
        "layout": {"description": "The editor's positions. They never affect a result."},
    }
    return {**_DIALECT, "title": "Graph", **_build_closed_object(sections, ["format"])}


def as_json(schema: Any) -> str:
    """Write JSON in ASCII, so that it survives the encoding of any console."""
    return json.dumps(schema, indent=2) + "\n"


def _build_closed_object(properties: Schema, required: list[str]) -> Schema:
    needed = {"required": required} if required else {}
    return {"type": "object", "properties": properties, **needed, "additionalProperties": False}


def _build_collection_schemas() -> list[Schema]:
    return [{"type": "array", "items": _SOURCE}, {"type": "object", "additionalProperties": _SOURCE}]


def _describe_port(port: Port) -> Schema:
    return {"description": " ".join(port.help.split()), "x-kind": port.kind.name}


def _build_port_schema(port: Port) -> Schema:
    return {
        **({"anyOf": [_SOURCE, *_build_collection_schemas()]} if port.takes_many else _SOURCE),
        **_describe_port(port),
    }


def build_fields_schema(args: type[Args], chosen: list[str] | None = None) -> Schema:
    whole = args.model_json_schema()
    chosen = list(args.model_fields) if chosen is None else chosen
    fields = {name: whole["properties"][name] for name in chosen}
    for name, field in fields.items():
        field.pop("title", None)
        field["description"] = " ".join(field.get("description", "").split())
        if "anyOf" in field:  # a port that is a setting too has an empty choice for the port
            field["anyOf"] = [choice for choice in field["anyOf"] if choice]
        if variants := args.find_marked(Variants).get(name):
            field = fields[name] = _build_variants_schema(name, field, variants)
        if only := args.find_marked(Only).get(name):
            field["x-only"] = {only.setting: list(only.values) if only.values[1:] else only.values[0]}
        if needs := args.find_marked(Needs).get(name):
            field["x-needs"] = needs.port
    return _build_closed_object(fields, [name for name in whole.get("required", []) if name in fields])


def _build_variants_schema(name: str, usual: Schema, variants: Variants) -> Schema:
    """Accept what any variant accepts. A form shows only the variant that applies."""
    each = {
        value: build_fields_schema(model, [name])["properties"][name]
        for value, model in variants.models.items()
    }
    return {
        "anyOf": [choice for variant in each.values() for choice in variant.get("anyOf", [variant])],
        "default": usual.get("default"),
        "description": usual["description"],
        "x-variants": {variants.setting: each},
    }
