"""The charts of tables. A table only names its chart, which is drawn from its current rows."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from toolbox.errors import ToolboxError
from toolbox.values.base import Table

KEY = "toolbox.chart"
"""The key under which a table's attrs hold its chart, as JSON text."""


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")


class Series(_Part):
    x: list[float] | list[str]
    y: list[float]
    name: str = ""
    spread: list[float] | None = None
    lower: list[float] | None = None
    upper: list[float] | None = None
    style: Literal["dots"] | None = None
    """The style of this series, if it differs from that of its panel."""


class Surface(_Part):
    x: list[float] | list[str]
    y: list[float] | list[str]
    """Numbers ascend. Names lie at 0, 1 and so on."""
    heights: list[list[float]]
    """A row for each y."""
    label: str = ""


class Panel(_Part):
    style: Literal["ranked", "lines", "steps", "dots", "places", "intervals", "matrix", "surface"]
    """The style "ranked" draws a bar for each name, the longest first. "places" draws points on a map.
    "intervals" draws a row for each name, with lines from lower to upper. In "matrix", a series is a row."""
    series: list[Series]
    surface: Surface | None = None
    """What the style "surface" draws beneath the dots of the series."""
    x_label: str = ""
    y_label: str = ""
    title: str = ""
    note: str = ""
    """A remark below the panel. It must say so if only a part of the table is shown."""
    rug: list[float] = []
    """Values along x at which there are data."""
    marks: dict[str, float] = {}
    """Named lines across x."""
    diagonal: list[float] = []
    """The ends of a line on which y equals x."""
    limits: list[float] = []
    """The lowest and the highest value that an estimate can have."""
    from_zero: bool = False
    is_logarithmic: bool = False
    """Whether both axes are logarithmic, from a thousandth up."""


class Chart(_Part):
    panels: list[Panel]


def tell_subset(shown: int, total: int, what: str, which: str = "") -> str:
    """Word the note of a panel that shows only a part. `which` is a word such as first or best."""
    return f"Shown: {f'the {which} ' if which else ''}{shown:,} of {total:,} {what}." if shown < total else ""


class _ChartRecipe(_Part):
    name: str
    labels: dict[str, Any]


class _WithBackground(str):
    """A chart's recipe, with extra figures that the chart shows, such as training values.

    Only the text is written when the attrs are saved to a file. The extra figures are shown only as long as
    their columns hold no other values than those that have the `checksums`.
    """

    background: dict[str, Any]
    checksums: dict[str, list[int]]

    def __deepcopy__(self, _: Any) -> Self:
        return self


class ChartKind:
    """A kind of chart. `draw(table, **labels)` gives its panels, and gets any background as keywords."""

    def __init__(self, name: str, draw: Callable[..., list[Panel]]) -> None:
        self.name, self.draw = name, draw

    def attach(self, table: Table, **labels: Any) -> Table:
        """Attach the chart to the table's attrs. `labels` are the names of columns and the chart's texts."""
        table.attrs[KEY] = _ChartRecipe(name=self.name, labels=labels).model_dump_json()
        return table


_KINDS: dict[str, ChartKind] = {}


def declare_chart(name: str) -> Callable[[Callable[..., list[Panel]]], ChartKind]:
    """Declare a chart as `family.name`. Saved tables hold that name, so it must never change."""

    def declare(draw: Callable[..., list[Panel]]) -> ChartKind:
        _KINDS[name] = ChartKind(name, draw)
        return _KINDS[name]

    return declare


def add_background(table: Table, columns: Sequence[str], **background: Any) -> Table:
    """Add plain figures to a table's chart, which belong to the current values of some columns."""
    checksums = {name: sorted(_compute_checksums(table, name)) for name in columns}
    table.attrs = unpack_attributes((table.attrs, {"background": background, "checksums": checksums}))
    return table


def _compute_checksums(table: Table, name: str) -> set[int]:
    from pandas.util import hash_pandas_object

    return set(hash_pandas_object(table[name], index=False).tolist())


def pack_attributes(attributes: Mapping[Any, Any]) -> Any:
    """Pack a table's attrs as plain data, with the background of its chart."""
    if isinstance(recipe := attributes.get(KEY), _WithBackground):
        return {**attributes, KEY: str(recipe)}, vars(recipe)
    return attributes, None


def unpack_attributes(content: Any) -> dict[Any, Any]:
    attributes, figures = content
    if not figures:
        return dict(attributes)
    recipe = _WithBackground(attributes[KEY])
    vars(recipe).update(figures)
    return {**attributes, KEY: recipe}


def has_chart(table: Any) -> bool:
    return KEY in getattr(table, "attrs", ())


def get_chart_labels(table: Table) -> dict[str, Any]:
    """Get the labels with which a table's chart was attached."""
    return _ChartRecipe.model_validate_json(table.attrs[KEY]).labels if has_chart(table) else {}


def chart_of(table: Any) -> Chart:
    from toolbox.values.table.columns import name_columns

    if not has_chart(table):
        raise ToolboxError("this table has no chart. Save it as .csv, .xlsx or .parquet.")
    if table.ndim != 2 or table.empty:
        raise ToolboxError("a chart needs a table with rows and columns. Keep some of each.")
    text, table = table.attrs[KEY], name_columns(table)
    holds = isinstance(text, _WithBackground) and all(
        _compute_checksums(table, name) <= set(known)
        for name, known in text.checksums.items()
        if name in table
    )
    try:
        recipe = _ChartRecipe.model_validate_json(text)
        panels = _find_kind(recipe.name).draw(table, **recipe.labels, **text.background if holds else {})
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ToolboxError(
            f"this table does not fit the chart that it names ({error}). Make it again with its tool."
        ) from error
    if not any(series.x or panel.surface for panel in panels for series in panel.series):
        raise ToolboxError("none of the rows that its chart shows is left in this table. Keep some of them.")
    return Chart(panels=panels)


def _find_kind(name: str) -> ChartKind:
    """Find a chart by name. A table may be read before its tool's family is loaded, so this loads it."""
    if name not in _KINDS and (family := name.partition(".")[0]).isidentifier():
        with suppress(ImportError):
            import_module(f"toolbox.tools.{family}")
    if name not in _KINDS:
        raise ToolboxError(f'the chart "{name}" of this table is not known. Import the plug-in that made it.')
    return _KINDS[name]
