"""The names, classes, sheets and times that the form of one input or node offers for its settings."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from toolbox.base import feedback, names
from toolbox.base.paths import guard_reading
from toolbox.editor.answers import make_response
from toolbox.editor.runs.runner import Runner
from toolbox.editor.view import get_known_value, list_names
from toolbox.editor.workspace import Workspace
from toolbox.errors import ToolboxError
from toolbox.graph.check import Plan, make_partial_plan
from toolbox.graph.document import Document
from toolbox.graph.parts import Input, Source, list_leaves
from toolbox.io import read_stack
from toolbox.io.raster.opening import list_contents
from toolbox.registry import Outline
from toolbox.registry.schema import build_fields_schema
from toolbox.run.session import Session

_RASTERS = "map", "stack"


class OffersRequest(BaseModel):
    path: str
    text: str
    part: str


def make_offer_routes(workspace: Workspace, runner: Runner) -> APIRouter:
    api = APIRouter()

    @api.post("/offers")
    def offers(given: OffersRequest) -> Response:
        session = Session(
            make_partial_plan(Document(workspace.graph(given.path), given.text)), runner.results
        )
        with feedback.silence_notes():  # the run says it
            return make_response(find_offers(session, given.part))

    return api


def find_offers(session: Session, name: str) -> dict[str, list[str]]:
    """For each `x-offers` in the part's schema, under a key such as "names:table,predictors"."""
    if given := session.plan.inputs.get(name):
        if given.kind.name in _RASTERS:
            return {"names:": _read_names_in_file(given), **_list_raster_choices(given)}
        return {"names:": _read_names_in_file(given), "sheets:": _list_sheets_in_file(given)}
    if name not in session.plan.nodes:
        return {}
    tool, plan = session.plan.nodes[name].tool, _survey_further(session)
    found = {}
    for what, ports in set(_find_hints(build_fields_schema(tool.args, list(tool.settings)))):
        each = (
            _find_names(plan, source) if what == "names" else _find_classes(session, source)
            for source in _find_sources(plan, name, ports)
        )
        found[f"{what}:{','.join(ports)}"] = _merge(each)
    return found


def _merge(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(name for each in lists for name in each))


def _find_hints(schema: Any) -> Iterator[tuple[str, tuple[str, ...]]]:
    if isinstance(schema, dict) and (hint := schema.get("x-offers")):
        yield hint["what"], tuple(hint["ports"])
    if isinstance(schema, dict | list):
        yield from (hint for part in list_leaves(schema) for hint in _find_hints(part))


def _find_sources(plan: Plan, name: str, ports: tuple[str, ...]) -> list[Source]:
    """What is wired to the first of the ports. A tool without them takes those of the nodes that it feeds."""
    nodes = [plan.nodes[name]]
    if not set(ports) & set(nodes[0].tool.inputs):
        nodes = [node for node in plan.nodes.values() if name in (s and s.name for s in node.sources)]
    wires = (next((node.wires[port] for port in ports if port in node.wires), None) for node in nodes)
    return [source for wire in wires for source in list_leaves(wire) if source]


def _survey_further(session: Session) -> Plan:
    """The plan with the names that a check does not know: those of results, and of tables in any format."""
    plan, known = session.plan, {}
    for name, given in plan.inputs.items():
        outline = plan.outlines.get(Source(name), Outline())
        if outline.names is None and (columns := _read_names_in_file(given)):
            places = {names.match(str(given.options.get(axis)), columns) for axis in "xy"}
            known[Source(name)] = replace(outline, names=tuple(c for c in columns if c not in places))
    for source in (Source(name, output) for name, node in plan.nodes.items() for output in node.tool.outputs):
        if get_known_value(session, source) is not None and (found := list_names(session, source)):
            known[source] = replace(plan.outlines.get(source, Outline()), names=tuple(found))
    if not known:
        return plan
    document = copy(plan.document)
    document.problems = []
    return make_partial_plan(document, known=known)


def _find_names(plan: Plan, source: Source, passed: tuple[str, ...] = ()) -> list[str]:
    """Where only a run can tell, a tool with one output is taken to pass on the names that it gets."""
    node, known = plan.nodes.get(source.name), plan.outlines.get(source, Outline()).names
    if known or not node or len(node.tool.outputs) > 1 or source.name in passed:
        return list(known or ())
    return _merge(_find_names(plan, each, (*passed, source.name)) for each in node.sources if each)


def _find_classes(session: Session, source: Source) -> list[str]:
    """Those of a model, or the categories of layers. A node's are known once it has run."""
    value, given = get_known_value(session, source), session.plan.inputs.get(source.name)
    if value is None and given and given.kind.read:
        with suppress(ToolboxError):
            value = given.kind.read(given.source, **given.options)
    layers = getattr(value, "layers", ())
    categories = ((category.name for category in layer.categories.values()) for layer in layers)
    return _merge([map(str, getattr(value, "classes", ())), *categories])


def _read_names_in_file(given: Input) -> list[str]:
    """Before options such as band, x and y take some away. A file that cannot be read has none."""
    from toolbox.io.table.contents import list_columns

    with suppress(ToolboxError):
        if given.kind.name in _RASTERS:
            kept = _keep_options(given, "variable", "time", "select")
            return list(read_stack(given.source, **kept).names)
        if given.kind.name == "table" and given.kind.options and isinstance(given.source, Path):
            chosen = given.kind.options.from_given(given.options).model_dump()
            with guard_reading(given.source) as file:
                return list_columns(file, chosen["sheet"], chosen["separator"], chosen["encoding"])
    return []


def _keep_options(given: Input, *further: str) -> dict[str, Any]:
    """Those that it takes to open a raster."""
    kept = ("crs", "sidecars", "dates", *further)
    return {name: value for name, value in given.options.items() if name in kept}


def _list_raster_choices(given: Input) -> dict[str, list[str]]:
    with suppress(ToolboxError):
        found = list_contents(given.source, **_keep_options(given, "variable"))
        return {
            "variables:": list(found.variables),
            "dimensions:": list(found.dimensions),
            "labels:": _merge(map(str, labels) for labels in found.dimensions.values()),
            "times:": found.times,
        }
    return {}


def _list_sheets_in_file(given: Input) -> list[str]:
    from toolbox.io.table.contents import list_sheets

    if given.kind.name == "table" and isinstance(given.source, Path):
        with suppress(ToolboxError), guard_reading(given.source) as file:
            return list_sheets(file)
    return []
