from typing import Annotated

import numpy as np

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Name, NamesOf, Number, Outline, tool
from toolbox.values import Category, Map, Stack, Table
from toolbox.values.per_cell import PerCell
from toolbox.values.raster.description import Holds
from toolbox.values.raster.masks import choose_narrowest_type, from_floats, make_lookup
from toolbox.values.table.columns import as_exact_numbers, as_labels
from toolbox.values.table.geometry import crs_of


class Rasterize(Args):
    table: Table
    """The polygons, lines or points, in any CRS. Where they overlap, the last one wins."""
    reference: Stack
    """A map or stack whose grid the result gets."""
    column: Annotated[Name | None, NamesOf("table")] = None
    """The column that gives each shape its value. Text becomes named categories. Without it, shapes get 1 and
    all other cells 0."""
    fill: Number | None = None
    """The value of the cells without a shape, if the column holds numbers. By default they have no value."""
    all_touched: bool = False
    """Whether a shape takes every cell that it touches, and not only those whose centre it covers."""


@tool(
    "raster.rasterize",
    Rasterize,
    foresee=lambda args: {"map": Outline((args.column or "inside",), args.reference.grid)},
    keywords=["vector to raster", "burn", "polygons"],
)
def rasterize(args: Rasterize) -> Map:
    """Turn points, lines or polygons into a map on the grid of a reference."""
    from toolbox.spatial.burning import burn_shape_rows
    from toolbox.spatial.placing import place_shapes_on

    shapes = place_shapes_on(args.table, args.reference.grid)
    rows = burn_shape_rows(shapes, args.reference.grid.with_crs(crs_of(args.table)), args.all_touched)
    if args.column is None:
        inside = PerCell(lambda found: np.ma.MaskedArray((~found.mask).view(np.uint8)), rows)
        return Map(inside, None, "inside", np.dtype(np.uint8), 255, holds="truth")
    column = args.table[names.find(args.column, args.table.columns, "column")]
    numbers, legend = as_exact_numbers(column), {}
    if numbers is None:
        if args.fill is not None:
            raise ToolboxError(f'"{column.name}" holds text, so fill does not apply. Remove it.')
        positions, labels = as_labels(column)
        numbers, legend = (
            np.where(positions < 0, np.nan, positions),
            dict(enumerate(Category(str(label)) for label in labels)),
        )
    values = np.append(numbers, np.nan if args.fill is None else args.fill)
    dtype, nodata = choose_narrowest_type(values)
    looked_up = PerCell(make_lookup(from_floats(values, dtype)), rows)
    kinds: dict[str, Holds] = {"category": "classes", "bool": "truth"}
    return Map(
        looked_up,
        None,
        str(column.name),
        dtype,
        nodata,
        categories=legend,
        holds=kinds.get(column.dtype.name),
    )
