"""Opens table files as DataFrames."""

from pathlib import Path

import numpy as np
import pandas as pd

from toolbox.base import names
from toolbox.io.table.date_columns import read_date_columns
from toolbox.io.table.descriptions import read_chart, read_description
from toolbox.io.table.formats import Reading, find_table_reader
from toolbox.io.table.locations import correct_crs, with_locations
from toolbox.io.table.long_ids import with_gaps
from toolbox.io.table.packed import unpack_table
from toolbox.values.gaps import SETTLED, NoData, find_gaps
from toolbox.values.table import charts
from toolbox.values.table.date_patterns import DateOrder
from toolbox.values.table.description import describe_table


def open_table(
    path: Path,
    x: str | None,
    y: str | None,
    crs: str | int | None,
    assign_crs: str | int | None,
    sheet: str | None,
    separator: str | None,
    encoding: str | None,
    decimal: str | None,
    date_order: DateOrder | None,
    text: list[str] | None,
    nodata: NoData,
) -> pd.DataFrame:
    with unpack_table(path, sheet) as (file, part):
        reading = Reading(part, separator, encoding, decimal, text or ())
        table, embedded = find_table_reader(file).read(file, reading)
        described, recipe = read_description(file, embedded).fit_to(table.columns), read_chart(file, embedded)
    described = read_date_columns(table, described, date_order, text or ())
    for name in table.select_dtypes("number", exclude="timedelta"):
        column = table[name]
        is_plain = isinstance(column.dtype, np.dtype)  # Such a column needs no copy.
        values = column.to_numpy() if is_plain else column.to_numpy(np.float64, na_value=np.nan)
        missing = find_gaps(values, False, (), nodata, f'the column "{name}"')
        if nodata is not None and missing.any():
            table[name] = with_gaps(column, missing)
    if crs is None and x and y and [described[names.match(a, table) or a].role for a in (x, y)] == ["x", "y"]:
        crs = described.crs
    table = with_locations(table if assign_crs is None else correct_crs(table, assign_crs), x, y, crs)
    table.attrs |= {} if nodata is None else {SETTLED: True}
    table.attrs |= {charts.KEY: recipe} if recipe else {}
    return describe_table(table, described)
