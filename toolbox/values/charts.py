"""The chart that belongs to a table, as plain data that any interface can draw."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from toolbox.errors import ToolboxError
from toolbox.values.base import Table

_KEY = "toolbox.chart"


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")


class Series(_Part):
    x: list[float] | list[str]
    y: list[float]
    name: str = ""
    spread: list[float] | None = None
    style: Literal["dots"] | None = None
    """In place of its panel's."""


class Panel(_Part):
    style: Literal["ranked", "lines", "steps", "dots", "places"]
    """ranked: bars for names, the longest first. places: points on a map."""
    series: list[Series]
    x_label: str = ""
    y_label: str = ""
    title: str = ""
    rug: list[float] = []
    """Values along x at which there are data."""
    marks: dict[str, float] = {}
    """Named lines across x."""
    diagonal: list[float] = []
    """The ends of a line on which y equals x."""
    from_zero: bool = False
    is_logarithmic: bool = False
    """Along both axes, from a thousandth up."""


class Chart(_Part):
    panels: list[Panel]


def charted(table: Table, panels: list[Panel]) -> Table:
    # As JSON text, because pandas copies attrs at every step and writes them to Parquet.
    table.attrs[_KEY] = Chart(panels=panels).model_dump_json()
    return table


def without_chart(attributes: dict[Any, Any]) -> dict[Any, Any]:
    """Only the toolbox's own others: a user's may be of any type."""
    return {
        key: value for key, value in attributes.items() if key != _KEY and str(key).startswith("toolbox.")
    }


def has_chart(table: Any) -> bool:
    return _KEY in getattr(table, "attrs", ())


def chart_of(table: Any) -> Chart:
    if not has_chart(table):
        raise ToolboxError("this table has no chart. Save it as .csv, .xlsx or .parquet.")
    return Chart.model_validate_json(table.attrs[_KEY])
