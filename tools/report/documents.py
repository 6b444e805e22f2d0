"""Renders the report as Markdown and as a self-contained page. Users' names stay plain text in both."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader

from toolbox.base import names
from toolbox.plotting.charts import draw
from toolbox.plotting.files import to_png
from toolbox.values import Table
from toolbox.values.table.charts import Chart, Panel, chart_of

_PAGE_LETTERS, _GAP = 84, 2


class Picture(NamedTuple):
    png: bytes
    description: str
    file: str | None = None
    """The name of its file beside the Markdown. The Markdown shows only pictures that have a file."""


@dataclass
class Section:
    heading: str
    parts: list[Any] = field(default_factory=list)
    """Paragraphs as text, lists of text, tables and pictures."""
    is_page_only: bool = False


def _format_cell(value: Any) -> str:
    if value is None or value != value:
        return "\u2013"
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:,.0f}" if float(value).is_integer() else names.format_number(float(value))
    return str(value)


def _format_rows(table: Table) -> list[list[str]]:
    return [[_format_cell(value) for value in row] for row in table.itertuples(index=False)]


def split_wide_table(table: Table) -> list[Table]:
    """Split a table into parts that fit a printed page. Each part repeats the first column."""
    cells = _format_rows(table)
    widths = [
        _GAP
        + max(len(word) for text in (str(name), *(row[i] for row in cells)) for word in ["", *text.split()])
        for i, name in enumerate(table.columns)
    ]
    count = -(-sum(widths[1:]) // max(_PAGE_LETTERS - widths[0], 1))
    while count > 1:
        groups = [group for group in np.array_split(np.arange(1, len(widths)), count) if len(group)]
        if all(
            len(group) == 1 or widths[0] + np.take(widths, group).sum() <= _PAGE_LETTERS for group in groups
        ):
            return [table.iloc[:, [0, *group]] for group in groups]
        count += 1
    return [table]


def _escape(text: str) -> str:
    """Escape text for Markdown. An underscore inside a word starts no emphasis, so it is left as it is."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def render_markdown(title: str, sections: Sequence[Section]) -> str:
    blocks = [f"# {_escape(title)}"]
    for section in (section for section in sections if not section.is_page_only):
        blocks.append(f"## {section.heading}")
        for part in section.parts:
            if isinstance(part, str):
                blocks.append(_escape(part))
            elif isinstance(part, list):
                blocks.append("\n".join(f"- {_escape(item)}" for item in part))
            elif isinstance(part, Picture):
                blocks += [f"![{_escape(part.description)}]({part.file})"] if part.file else []
            else:
                for table in split_wide_table(part):
                    rows = [list(table.columns), ["---"] * len(table.columns), *_format_rows(table)]
                    blocks.append("\n".join(f"| {' | '.join(map(_escape, row))} |" for row in rows))
    return "\n\n".join(blocks) + "\n"


def render_page(title: str, sections: Sequence[Section]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.tests |= {
        "picture": lambda part: isinstance(part, Picture),
        "list": lambda part: isinstance(part, list),
    }
    environment.filters |= {
        "rows": _format_rows,
        "split": split_wide_table,
        "base64": lambda data: base64.b64encode(data).decode(),
    }
    return environment.get_template("page.jinja").render(title=title, sections=sections)


def draw_chart_picture(table: Table, description: str) -> Picture:
    return Picture(to_png(draw(chart_of(table))), description)


def draw_panel_picture(panel: Panel, description: str) -> Picture:
    return Picture(to_png(draw(Chart(panels=[panel]))), description)
