"""A graph as a Python script that gives the same results."""

import keyword
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolbox.base.paths import Url
from toolbox.graph.check import Plan
from toolbox.graph.parts import Source
from toolbox.graph.writing import as_comment

_WIDTH = 100


def as_script(plan: Plan) -> str:
    """Write a graph as a script. Every text of the user's enters as a Python literal or a comment."""
    plan, unused = _without_unused(plan)
    families = sorted({node.tool.id.partition(".")[0] for node in plan.nodes.values()})
    variables = _name_variables([*plan.inputs, *plan.nodes], {"tb", "Path", "HERE", "OUT", *families})

    def to_code(value: Any) -> str:
        if isinstance(value, Source):
            is_named = value.output and len(plan.nodes[value.name].tool.outputs) > 1
            return variables[value.name] + (f".{value.output}" if is_named else "")
        if isinstance(value, Url):
            return repr(value.address)
        if isinstance(value, Path):
            folder = plan.document.path.parent
            path = value.relative_to(folder) if value.is_relative_to(folder) else value
            return f"HERE / {path.as_posix()!r}"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key!r}: {to_code(item)}" for key, item in value.items()) + "}"
        return "[" + ", ".join(map(to_code, value)) + "]" if isinstance(value, list) else repr(value)

    lines = ["from pathlib import Path", "", "import toolbox as tb"]
    lines += [f"from toolbox.tools import {', '.join(families)}"] if families else []
    lines += ["", "HERE = Path(__file__).parent  # the graph's folder", "OUT = HERE / 'results'", ""]
    for name, given in plan.inputs.items():
        arguments = [
            to_code(given.source),
            *(f"{key}={to_code(value)}" for key, value in given.options.items()),
        ]
        reader = f"tb.{given.kind.reader_name}" if given.kind.reader_name else "Path"
        lines.append(_call(f"{variables[name]} = {reader}(", arguments, ")"))
    for name, node in plan.nodes.items():
        lines += ["", *map(as_comment, node.note.splitlines())]
        arguments = [f"{key}={to_code(value)}" for key, value in (node.wires | node.settings).items()]
        lines.append(_call(f"{variables[name]} = {node.tool.id}(", arguments, ")"))
    if unused:
        lines += ["", as_comment(f"Left out, as no output needs them: {', '.join(unused)}.")]
    saved = []
    for output in plan.outputs:
        options = output.options.model_dump(exclude_defaults=True)
        saved.append(
            f"OUT / {str(output.file)!r}: "
            f"{to_code({'from': output.source, **options} if options else output.source)}"
        )
    return "\n".join([*lines, *(["", _call("tb.save({", saved, "})")] if saved else []), ""])


def _without_unused(plan: Plan) -> tuple[Plan, list[str]]:
    """Drop the parts that no output needs, as a run does. A graph without outputs stays whole."""
    parts = [*plan.inputs, *plan.nodes]
    needed = plan.upstream(output.source.name for output in plan.outputs) or parts
    inputs = {name: given for name, given in plan.inputs.items() if name in needed}
    nodes = {name: node for name, node in plan.nodes.items() if name in needed}
    return replace(plan, inputs=inputs, nodes=nodes), [name for name in parts if name not in needed]


def _call(start: str, arguments: list[str], end: str) -> str:
    line = start + ", ".join(arguments) + end
    return line if len(line) <= _WIDTH else "\n".join([start, *(f"    {a}," for a in arguments), end])


def _name_variables(names: list[str], taken: set[str]) -> dict[str, str]:
    variables = {}
    for name in names:
        variable = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
        variable = variable if variable.isidentifier() else f"value_{variable}"
        while variable in taken or keyword.iskeyword(variable):
            variable += "_"
        variables[name] = variable
        taken.add(variable)
    return variables
