"""A map or stack as an xarray `DataArray`, with coordinates and what is known about its layers."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from toolbox.errors import ToolboxError
from toolbox.values.base import Cells
from toolbox.values.exact import refuse_rounding
from toolbox.values.grid import Grid
from toolbox.values.raster.description import TAG, Description, as_tag
from toolbox.values.raster.times import make_time_coordinate

if TYPE_CHECKING:
    import xarray as xr


def fill_gaps(cells: Cells, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Turn cells that were read into a plain array, with NaN where there is no value."""
    if not cells.mask.any():
        return np.asarray(cells.data, dtype)
    remedy = "Use read(), whose masked array needs no NaN for the gaps."
    dtype = np.result_type(cells.dtype, np.float32) if dtype is None else np.dtype(dtype)
    if dtype.kind in "biu":
        raise ToolboxError(f"some cells have no value, which an array of {dtype} cannot show. {remedy}")
    refuse_rounding(cells, remedy=remedy)
    return np.ma.filled(cells.astype(dtype, copy=False), np.nan)


def make_data_array(
    cells: Cells, grid: Grid, layers: Mapping[str, Description], dimension: str | None
) -> "xr.DataArray":
    """Label (layer, row, column) cells. A stack has a `dimension` for its layers, and a map has none."""
    import rioxarray  # noqa: F401 (it adds `.rio`)
    import xarray as xr

    values = fill_gaps(cells)
    described = {name: layer for name, layer in layers.items() if layer.facts()}
    if dimension is not None:
        labels: Any = list(layers)
        if dimension == "class" and all(name.lstrip("-").isdecimal() for name in labels):
            labels = [int(name) for name in labels]
        if dimension == "time" and _have_times(list(layers.values())):
            labels = make_time_coordinate(list(layers.values()))
            described = {str(layer.time): layer for layer in layers.values()}
        array = xr.DataArray(values, {dimension: labels, **_make_coordinates(grid)}, (dimension, "y", "x"))
        if dimension != "time" and _have_times(list(layers.values())):
            array.coords["time"] = dimension, make_time_coordinate(list(layers.values()))
        array.attrs = {f"{TAG}_{name}": as_tag(layer) for name, layer in described.items()}
    else:
        array = xr.DataArray(values[0], _make_coordinates(grid), ("y", "x"), name=next(iter(layers)))
        for layer in described.values():
            array.attrs = {TAG: as_tag(layer)} | ({"units": layer.units} if layer.units else {})
    if grid.is_placed:
        array.rio.write_transform(grid.transform, inplace=True)
    if grid.crs:
        array.rio.write_crs(grid.crs, inplace=True)
    return array


def _have_times(layers: list[Description]) -> bool:
    return all(layer.time and layer.calendar == layers[0].calendar for layer in layers)


def _make_coordinates(grid: Grid) -> dict[str, Any]:
    if not grid.is_placed:
        return {}
    rows, columns = np.arange(grid.height) + 0.5, np.arange(grid.width) + 0.5
    if grid.is_rotated:  # as rioxarray gives them
        x, y = grid.coordinates(rows[:, None], columns)
        return {"xc": (("y", "x"), x), "yc": (("y", "x"), y)}
    return {"y": grid.coordinates(rows, 0)[1], "x": grid.coordinates(0, columns)[0]}
