"""The report's sections as Markdown and as a self-contained page. Users' names stay text in both."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader

from toolbox import names
from toolbox.values import Table
from toolbox.values.chart_drawing import draw
from toolbox.values.charts import Chart, Panel, chart_of
from toolbox.values.picture import png


class Picture(NamedTuple):
    png: bytes
    description: str
    file: str | None = None
    """Its name beside the Markdown, which shows only such pictures."""


@dataclass
class Section:
    heading: str
    parts: list[Any] = field(default_factory=list)
    """Paragraphs as text, lists of text, tables and pictures."""
    is_page_only: bool = False


def _cell(value: Any) -> str:
    if value is None or value != value:
        return "\u2013"
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:,.0f}" if float(value).is_integer() else names.figure(float(value))
    return str(value)


def _rows(table: Table) -> list[list[str]]:
    return [[_cell(value) for value in row] for row in table.itertuples(index=False)]


def _escaped(text: str) -> str:
    """An underscore inside a word starts no emphasis, so it can stay as it is."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def markdown(title: str, sections: Sequence[Section]) -> str:
    blocks = [f"# {_escaped(title)}"]
    for section in (section for section in sections if not section.is_page_only):
        blocks.append(f"## {section.heading}")
        for part in section.parts:
            if isinstance(part, str):
                blocks.append(_escaped(part))
            elif isinstance(part, list):
                blocks.append("\n".join(f"- {_escaped(item)}" for item in part))
            elif isinstance(part, Picture):
                blocks += [f"![{_escaped(part.description)}]({part.file})"] if part.file else []
            else:
                rows = [list(part.columns), ["---"] * len(part.columns), *_rows(part)]
                blocks.append("\n".join(f"| {' | '.join(map(_escaped, row))} |" for row in rows))
    return "\n\n".join(blocks) + "\n"


def page(title: str, sections: Sequence[Section]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.tests |= {
        "picture": lambda part: isinstance(part, Picture),
        "list": lambda part: isinstance(part, list),
    }
    environment.filters |= {"rows": _rows, "base64": lambda data: base64.b64encode(data).decode()}
    return environment.get_template("page.jinja").render(title=title, sections=sections)


def chart_picture(table: Table, description: str) -> Picture:
    return Picture(png(draw(chart_of(table))), description)


def panel_picture(panel: Panel, description: str) -> Picture:
    return Picture(png(draw(Chart(panels=[panel]))), description)
