"""Reads the best fit from the table that `geostat.variogram` gives, or that a user has typed."""

from toolbox import names
from toolbox.errors import ToolboxError, located
from toolbox.tools.methods.variogram import SHAPES, Variogram
from toolbox.values import Table
from toolbox.values.columns import as_numbers


def first_fit(table: Table) -> Variogram:
    with located('input "variogram"'):
        shape, *others = (table[names.find(name, table.columns, "column")] for name in Variogram._fields[:4])
        nugget, sill, reach = (
            float(found[0]) if (found := as_numbers(c)) is not None and len(c) else -1 for c in others
        )
        if not (0 <= nugget <= sill < float("inf") and 0 < reach < float("inf")):
            raise ToolboxError("its first row needs a range above 0, and a sill that includes the nugget.")
        return Variogram(names.find(str(shape.iloc[0]), SHAPES, "shape"), nugget, sill, reach)  # type: ignore[arg-type]
