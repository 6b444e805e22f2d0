"""The tools' help, for the terminal and for the manual."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, get_args, get_origin

from pydantic.fields import FieldInfo

from toolbox.registry import Only, Tool, load_tools
from toolbox.registry.args import Variants

Rows = dict[str, tuple[str, str]]
"""For each name, a few words on its type or default, and its help."""


def describe_tool(tool: Tool[..., Any]) -> str:
    parts = [f"{tool.id}: {tool.help}"]
    for title, rows in _build_sections(tool).items():
        parts += [
            f"{title}s\n{tabulate({name: f'({about}) {help}' for name, (about, help) in rows.items()}, '  ')}"
        ]
    return "\n\n".join(parts)


def tabulate(texts: Mapping[str, str], indent: str = "") -> str:
    width = len(indent) + max(map(len, texts)) + 2
    return "\n".join(
        textwrap.fill(text, 100, initial_indent=(indent + name).ljust(width), subsequent_indent=" " * width)
        for name, text in texts.items()
    )


def render_reference_page() -> str:
    tools = load_tools().values()
    parts = [
        "# Tools",
        "Generated from the registry by `python dev.py generate`. `toolbox tools NAME` prints the same.",
    ]
    families = groupby(tools, lambda tool: tool.id.partition(".")[0])
    links = ((name, ", ".join(f"[{t.id}](#{t.id.replace('.', '')})" for t in own)) for name, own in families)
    parts.append(
        "\n".join(["| Family | Tools |", "|---|---|", *(f"| {name} | {own} |" for name, own in links)])
    )
    for tool in tools:
        parts += [f"## {tool.id}", _escape(tool.help)]
        for title, rows in _build_sections(tool).items():
            lines = (
                f"| `{name}` | {_escape(about)} | {_escape(help)} |" for name, (about, help) in rows.items()
            )
            parts.append("\n".join([f"| {title} | | |", "|---|---|---|", *lines]))
    return "\n\n".join(parts) + "\n"


def _build_sections(tool: Tool[..., Any]) -> dict[str, Rows]:
    inputs = {
        name: (
            port.kind.name
            + (", several" if port.takes_many else "")
            + ("" if port.is_required else ", optional"),
            port.help,
        )
        for name, port in tool.inputs.items()
    }
    settings = {}
    for name, field in tool.settings.items():
        if variants := tool.args.find_marked(Variants).get(name):
            for value, model in variants.models.items():
                settings[f"{name} ({value})"] = _describe_setting(model.model_fields[name], None)
        else:
            settings[name] = _describe_setting(field, tool.args.find_marked(Only).get(name))
    outputs = {name: (port.kind.name, port.help) for name, port in tool.outputs.items()}
    sections = {"Input": inputs, "Setting": settings, "Output": outputs}
    return {
        title: {name: (about, " ".join(help.split())) for name, (about, help) in rows.items()}
        for title, rows in sections.items()
        if rows
    }


def _describe_setting(field: FieldInfo, only: Only | None) -> tuple[str, str]:
    choices = _list_choices(field.annotation)
    default = "required" if field.is_required() else f"default: {json.dumps(field.default)}"
    about = [f"{only} only" if only else "", choices and f"takes {choices}", default]
    return "; ".join(filter(None, about)), field.description or ""


def _list_choices(annotation: Any) -> str:
    """List the choices of a setting, if some of them are words."""

    def members(annotation: Any) -> Iterator[Any]:
        yield from (found for member in get_args(annotation) for found in (member, *members(member)))

    found = list(members(annotation))
    words = [member for member in found if isinstance(member, str)]
    other = (
        "a mapping"
        if any(get_origin(m) is dict for m in found)
        else "a number"
        if int in found or float in found
        else ""
    )
    return ", ".join(filter(None, [*words, other])) if words else ""


def _escape(text: str) -> str:
    return re.sub(r"[<>|*]", r"\\\g<0>", text)
