"""A map or stack as an xarray `DataArray`, with coordinates and what is known about its layers."""

from typing import TYPE_CHECKING, Any

import numpy as np

from toolbox.values.exact import refuse_rounding
from toolbox.values.grid import Grid
from toolbox.values.raster.description import TAG, as_tag
from toolbox.values.raster.maps import Raster, Stack

if TYPE_CHECKING:
    import xarray as xr


def to_xarray(raster: Raster) -> "xr.DataArray":
    import rioxarray  # noqa: F401 (it adds `.rio`)
    import xarray as xr

    grid, stack = raster.grid, Stack(raster.layers)
    cells = stack.read()
    values = cells.data
    if values.dtype.kind != "f" and cells.mask.any():
        refuse_rounding(cells, remedy="Use read(), whose masked array needs no NaN for the gaps.")
        values = np.ma.filled(cells.astype(np.result_type(cells.dtype, np.float32)), np.nan)
    described = [layer for layer in stack.layers if layer.facts()]
    if isinstance(raster, Stack):
        labels: list[Any] = list(stack.names)
        if raster.dimension == "class" and all(name.lstrip("-").isdecimal() for name in labels):
            labels = [int(name) for name in labels]
        array = xr.DataArray(
            values, {raster.dimension: labels, **_make_coordinates(grid)}, (raster.dimension, "y", "x")
        )
        array.attrs = {f"{TAG}_{layer.name}": as_tag(layer) for layer in described}
    else:
        array = xr.DataArray(values[0], _make_coordinates(grid), ("y", "x"), name=stack.names[0])
        for layer in described:
            array.attrs = {TAG: as_tag(layer)} | ({"units": layer.units} if layer.units else {})
    if grid.is_placed:
        array.rio.write_transform(grid.transform, inplace=True)
    if grid.crs:
        array.rio.write_crs(grid.crs, inplace=True)
    return array


def _make_coordinates(grid: Grid) -> dict[str, Any]:
    if not grid.is_placed:
        return {}
    rows, columns = np.arange(grid.height) + 0.5, np.arange(grid.width) + 0.5
    if grid.is_rotated:  # as rioxarray gives them
        x, y = grid.coordinates(rows[:, None], columns)
        return {"xc": (("y", "x"), x), "yc": (("y", "x"), y)}
    return {"y": grid.coordinates(rows, 0)[1], "x": grid.coordinates(0, columns)[0]}
