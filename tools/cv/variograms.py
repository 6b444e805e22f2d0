"""Reads the best fit from the table that `geostat.variogram` gives, or that a user has typed."""

from toolbox.base import names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.tools.methods.variogram import SHAPES, VariogramModel
from toolbox.values import Table
from toolbox.values.table.columns import as_numbers


def read_first_fit(table: Table) -> VariogramModel:
    with locate_errors('input "variogram"'):
        shape, *others = (
            table[names.find(name, table.columns, "column")] for name in VariogramModel._fields[:4]
        )
        nugget, sill, reach = (
            float(found[0]) if (found := as_numbers(c)) is not None and len(c) else -1 for c in others
        )
        if not (0 <= nugget <= sill < float("inf") and 0 < reach < float("inf")):
            raise ToolboxError("its first row needs a range above 0, and a sill that includes the nugget.")
        return VariogramModel(names.find(str(shape.iloc[0]), SHAPES, "shape"), nugget, sill, reach)  # type: ignore[arg-type]
