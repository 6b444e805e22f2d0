"""A graph as the page shows it. Parts that the check could not read, such as unknown tools, are kept."""

from contextlib import suppress
from typing import Any

from toolbox.errors import ToolboxError
from toolbox.graph.parts import Source, list_leaves
from toolbox.graph.writing import as_yaml
from toolbox.io.table.descriptions import read_description
from toolbox.registry import load_kinds
from toolbox.run.session import Session
from toolbox.values.table.geometry import list_attribute_names

_NO_CRS = (
    "x and y have no CRS, so the records may land in the wrong place. Set crs to a code such as EPSG:32618, "
    "or to local for plain metres."
)


def _as_mapping(value: Any) -> dict[str, Any]:
    return {str(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def _describe_typed_values(entries: dict[str, Any], *but: str) -> dict[str, dict[str, Any]]:
    return {
        key: {
            "yaml": as_yaml(value),
            "items": [str(item) for item in list_leaves(value)],
            "value": _convert_for_form(value),
        }
        for key, value in entries.items()
        if key not in but
    }


def _convert_for_form(value: Any) -> Any:
    """A script could not tell the count 1 from the share 1.0, and would sort keys that are numbers."""
    if isinstance(value, dict):
        return {"rows": [[str(key), _convert_for_form(item)] for key, item in value.items()]}
    if isinstance(value, list):
        return [_convert_for_form(item) for item in value]
    if type(value) in (int, float):
        return {"number": as_yaml(value)}
    return value if isinstance(value, bool | None) else str(value)


def _describe_wire(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): str(item) for key, item in value.items()}
    return [str(item) for item in value] if isinstance(value, list) else str(value)


def build_view(session: Session) -> dict[str, Any]:
    document = session.plan.document
    top = _as_mapping(document.content)
    layout, parts = _as_mapping(top.get("layout")), []
    for section, describe in (
        ("inputs", _describe_input),
        ("nodes", _describe_node),
        ("outputs", _describe_output),
    ):
        for name, entry in _as_mapping(top.get(section)).items():
            id = f"/{name}" if section == "outputs" else name
            position = layout.get(id)
            is_placed = (
                isinstance(position, list)
                and len(position) == 2
                and all(type(n) in (int, float) and abs(n) < 1e9 for n in position)
            )
            common: dict[str, Any] = {
                "id": id,
                "name": name,
                "section": section,
                "position": position if is_placed else None,
                "key": session.keys.get(id),
                "problems": [p.message for p in document.problems if p.key[:2] == (section, name)],
                "wires": {},
            }
            if section == "inputs" and _lacks_crs(
                session, name
            ):  # It runs all the same, so it keeps its key.
                common["problems"].append(_NO_CRS)
            parts.append(common | describe(session, name, entry))
    shown = {(part["section"], part["name"]) for part in parts}
    problems = [p.text for p in document.problems if p.key[:2] not in shown]
    return {"parts": parts, "problems": problems, "folder": str(document.path.parent)}


def _describe_input(session: Session, name: str, entry: Any) -> dict[str, Any]:
    entry = _as_mapping(entry)
    kind = next((kind for kind in load_kinds() if kind in entry), None)
    source = entry.get(kind or "")
    return {
        "kind": kind,
        "path": source if isinstance(source, str) else as_yaml(source),
        "settings": _describe_typed_values(entry),
        "names": {"": list_names(session, Source(name))},
    }


def _describe_node(session: Session, name: str, entry: Any) -> dict[str, Any]:
    entry, plan = _as_mapping(entry), session.plan
    outputs = list(plan.nodes[name].tool.outputs) if name in plan.nodes else []
    result = session.results.get(session.keys.get(name, ""))
    if result and result.is_whole:
        absent = [output for output in outputs if output not in result.outputs]
    else:
        absent = [o for o in outputs if name in plan.foreseen and Source(name, o) not in plan.outlines]
    return {
        "tool": str(entry.get("tool", "")),
        "note": str(entry.get("note") or ""),
        "wires": {port: _describe_wire(wire) for port, wire in _as_mapping(entry.get("inputs")).items()},
        "settings": _describe_typed_values(_as_mapping(entry.get("settings"))),
        "absent": absent,
        "names": {output: list_names(session, Source(name, output)) for output in outputs},
    }


def _describe_output(session: Session, name: str, entry: Any) -> dict[str, Any]:
    entry = _as_mapping(entry) if isinstance(entry, dict) else {"from": entry}
    wires = {} if entry.get("from") is None else {"from": str(entry["from"])}
    return {"wires": wires, "settings": _describe_typed_values(entry, "from"), "names": {}}


def get_known_value(session: Session, source: Source) -> Any:
    """None unless a run has computed it."""
    result = session.results.get(session.keys.get(source.name, ""))
    return result.outputs.get(source.output) if result else None


def list_names(session: Session, source: Source) -> list[str]:
    """Its columns, layers or predictors."""
    value, outline = get_known_value(session, source), session.plan.outlines.get(source)
    if hasattr(value, "columns"):
        return list_attribute_names(value)
    return list(getattr(value, "names", None) or (outline and outline.names) or ())


def _lacks_crs(session: Session, name: str) -> bool:
    """Whether a table has coordinates, and neither the graph nor the table's description has their CRS."""
    given = session.plan.inputs.get(name)
    if not given or not given.options.get("x") or given.options.get("crs"):
        return False
    if (table := get_known_value(session, Source(name))) is not None:
        return not table.crs
    with suppress(ToolboxError):
        return not any(read_description(path).crs for path in given.paths)
    return False
