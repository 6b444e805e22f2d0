"""A page of a table's rows."""

from typing import Any

import numpy as np

from toolbox.spatial.places import Places
from toolbox.values import Table
from toolbox.values.table.geometry import list_attribute_names

PAGE = 50
_AXES = "(x)", "(y)"


def read_page(table: Table, start: int, sort: str | None, descending: bool) -> dict[str, Any]:
    """The columns, and then the coordinates of any places."""
    own = list_attribute_names(table)
    order = np.arange(len(table))
    if sort in own:
        order = _sort(table[sort], descending)
    elif sort in _AXES and (places := Places.of(table)):
        order = _sort(places.xy[_AXES.index(sort)], descending)
    order = order[start : start + PAGE]
    page = table.iloc[order]
    columns = {name: _list_cells(page[name]) for name in own}
    if places := Places.of(page):
        columns |= {
            name: axis for name, axis in zip(_AXES, places.xy.tolist(), strict=True) if name not in own
        }
    return {
        "columns": list(columns),
        "index": order.tolist(),
        "rows": list(zip(*columns.values(), strict=True)),
    }


def _sort(values: Any, descending: bool) -> Any:
    """The positions of the rows. Gaps come last either way."""
    import pandas as pd

    column = pd.Series(values).reset_index(drop=True)
    if column.dtype.name == "category" and not column.cat.ordered:
        column = column.astype(object)
    try:
        column = column.sort_values(ascending=not descending, kind="stable")
    except (TypeError, ValueError):  # Its cells are of types that cannot be compared.
        column = column.astype("str").sort_values(ascending=not descending, kind="stable")
    return column.index.to_numpy()


def _list_cells(column: Any) -> list[Any]:
    """Numbers and truth values as they are, and all else as text."""
    if column.dtype.kind in "Mm":
        column = column.astype("str")  # pandas leaves out the time of day where it is always midnight.
    return [
        None if is_gap else cell if isinstance(cell, int | float | np.number | np.bool_) else str(cell)
        for cell, is_gap in zip(column.array, column.isna(), strict=True)
    ]
