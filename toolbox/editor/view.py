"""A graph as the page shows it. Parts that the check could not read, such as unknown tools, are kept."""

from typing import Any

from toolbox.editor.editing import as_yaml
from toolbox.graph.parts import Source
from toolbox.registry import all_kinds
from toolbox.session import Session
from toolbox.values.places import attribute_names


def _mapping(value: Any) -> dict[str, Any]:
    return {str(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def _typed(entries: dict[str, Any], *but: str) -> dict[str, dict[str, Any]]:
    """Each value as YAML, and its names if it is one name or a list of them."""
    return {
        key: {
            "yaml": as_yaml(value),
            "items": [str(item) for item in (value if isinstance(value, list) else [value])],
        }
        for key, value in entries.items()
        if key not in but
    }


def _wire(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): str(item) for key, item in value.items()}
    return [str(item) for item in value] if isinstance(value, list) else str(value)


def view(session: Session) -> dict[str, Any]:
    document = session.plan.document
    top = _mapping(document.content)
    layout, parts = _mapping(top.get("layout")), []
    for section, describe in (("inputs", _input), ("nodes", _node), ("outputs", _output)):
        for name, entry in _mapping(top.get(section)).items():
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
            parts.append(common | describe(session, name, entry))
    shown = {(part["section"], part["name"]) for part in parts}
    return {"parts": parts, "problems": [p.text for p in document.problems if p.key[:2] not in shown]}


def _input(session: Session, name: str, entry: Any) -> dict[str, Any]:
    entry = _mapping(entry)
    kind = next((kind for kind in all_kinds() if kind in entry), None)
    source = entry.get(kind or "")
    return {
        "kind": kind,
        "path": source if isinstance(source, str) else as_yaml(source),
        "settings": _typed(entry),
        "names": {"": _names(session, Source(name))},
    }


def _node(session: Session, name: str, entry: Any) -> dict[str, Any]:
    entry, plan = _mapping(entry), session.plan
    outputs = list(plan.nodes[name].tool.outputs) if name in plan.nodes else []
    result = session.results.get(session.keys.get(name, ""))
    if result and result.is_whole:
        absent = [output for output in outputs if output not in result.outputs]
    else:
        absent = [o for o in outputs if name in plan.foreseen and Source(name, o) not in plan.outlines]
    return {
        "tool": str(entry.get("tool", "")),
        "note": str(entry.get("note") or ""),
        "wires": {port: _wire(wire) for port, wire in _mapping(entry.get("inputs")).items()},
        "settings": _typed(_mapping(entry.get("settings"))),
        "absent": absent,
        "names": {output: _names(session, Source(name, output)) for output in outputs},
    }


def _output(session: Session, name: str, entry: Any) -> dict[str, Any]:
    entry = _mapping(entry) if isinstance(entry, dict) else {"from": entry}
    wires = {} if entry.get("from") is None else {"from": str(entry["from"])}
    return {"wires": wires, "settings": _typed(entry, "from"), "names": {}}


def _names(session: Session, source: Source) -> list[str]:
    """Its columns, layers or predictors, for the pickers."""
    result = session.results.get(session.keys.get(source.name, ""))
    value = result.outputs.get(source.output) if result else None
    outline = session.plan.outlines.get(source)
    if hasattr(value, "columns"):
        return attribute_names(value)
    return list(getattr(value, "names", None) or (outline and outline.names) or ())
