"""Takes what a chart needs from a table that the user may have changed."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.values.base import Table
from toolbox.values.table.charts import Series
from toolbox.values.table.columns import as_numbers, label_of
from toolbox.values.table.dates import as_dates, format_dates, holds_dates


def require_column(table: Table, name: str) -> Any:
    """Return a column, even if it has become the index. Raise an error if the table lacks it."""
    if name in table:
        return table[name]
    if name in table.index.names:
        return table.index.get_level_values(name).to_series(index=table.index)
    raise ToolboxError(
        f'the chart needs the column "{name}", but this table has only {names.format_list(table)}. Keep that '
        "column under its name."
    )


def require_numbers(table: Table, name: str) -> NDArray[np.float64]:
    if (numbers := as_numbers(require_column(table, name))) is None:
        raise ToolboxError(
            f'the chart needs numbers in the column "{name}", but it holds others. Correct it.'
        )
    return numbers


def require_labels(table: Table, name: str) -> list[str]:
    """Return a column as text that is the same for 3 and 3.0. A missing value becomes "None"."""
    column = require_column(table, name)
    column = format_dates(as_dates(column)) if holds_dates(column) else column
    values = column.astype(object).where(column.notna(), None)
    return [
        str(label_of(value) if isinstance(value, float) and np.isfinite(value) else value) for value in values
    ]


def group_rows(table: Table, name: str) -> dict[str, Table]:
    """Group the rows by their label in a column, in the order in which the labels first occur."""
    labels = np.array(require_labels(table, name), object)
    return dict(iter(table.groupby(labels, sort=False)))


def split_into_panels(table: Table, titles: Mapping[str, str]) -> Iterator[tuple[str, Table]]:
    """Yield the title and the rows of each class in `titles`. Without titles, the table is one panel."""
    for label, rows in group_rows(table, "class").items() if titles else [("", table)]:
        yield titles.get(label, label), rows


def make_series(table: Table, x: list[Any], shown: Mapping[str, str]) -> list[Series]:
    """Make a series for each column in `shown` that the table still has, under the name given there."""
    left = [column for column in shown if column in table] or list(shown)
    return [Series(x=x, y=require_numbers(table, column).tolist(), name=shown[column]) for column in left]


def sort_along(table: Table, name: str) -> tuple[Table, list[float]]:
    """Sort the rows by a numeric column, and return them with those numbers."""
    order = np.argsort(numbers := require_numbers(table, name), kind="stable")
    return table.iloc[order], numbers[order].tolist()


def count_labels(labels: list[str], counts: Any) -> list[str]:
    return [f"{label}\n({count:,.0f})" for label, count in zip(labels, counts, strict=True)]
