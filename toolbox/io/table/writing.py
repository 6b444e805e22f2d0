"""Brings a table within the limits of a format, and has that write it."""

from pathlib import Path

import pandas as pd

from toolbox.io.formats import find_writer
from toolbox.io.table.column_types import convert_columns
from toolbox.io.table.descriptions import (
    add_chart,
)
from toolbox.io.table.flattening import flatten_axes, flatten_shapes, spell_other_shapes
from toolbox.io.table.formats import TableHandler
from toolbox.values.gaps import SETTLED
from toolbox.values.table import charts
from toolbox.values.table.description import KEY, describe_table, description_of


def write_table(table: pd.DataFrame, path: Path) -> None:
    handler: TableHandler = find_writer(path)
    recipe = table.attrs.get(charts.KEY)
    if recipe and isinstance(table.columns.name, str) and "score" not in table:
        table = table.assign(score=table.columns.name)  # A file has no other room for a heading.
    table = flatten_axes(table)
    described = description_of(table)
    table = handler.prepare(table)
    if handler.shapes != "many":
        table, described = spell_other_shapes(table, described)
    if handler.shapes == "none":
        table, described = flatten_shapes(table, described)
    table = convert_columns(table, handler.limits)
    table.attrs = {SETTLED: True} if table.attrs.get(SETTLED) else {}  # A user's own may be of any type.
    describe_table(table, described)
    handler.write(table, path, add_chart(table.attrs.get(KEY), recipe))
