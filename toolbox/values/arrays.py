"""Maps and stacks from numpy and xarray, and back."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from affine import Affine

from toolbox.errors import ToolboxError
from toolbox.values.base import Cells
from toolbox.values.blocks import Block, Operation
from toolbox.values.gaps import NoData, gaps
from toolbox.values.grid import Grid
from toolbox.values.raster.maps import Map, Raster, Stack

if TYPE_CHECKING:
    import xarray as xr

_X_NAMES = ("x", "lon", "longitude", "easting")
_Y_NAMES = ("y", "lat", "latitude", "northing")


class InMemory(Operation):
    """Anything that is sliced like a 2-D array. A dask array is computed a block at a time."""

    def __init__(
        self, array: Any, grid: Grid, name: str, attributes: Mapping[str, Any], nodata: NoData
    ) -> None:
        if array.dtype.kind not in "biuf" or 0 in array.shape:
            raise ToolboxError(f'the array "{name}" must hold numbers.')
        self.array, self.grid, self.name, self.nodata = array, grid, name, nodata
        self.declared = attributes.get("_FillValue", attributes.get("nodata"))
        self.scaling = Scaling(attributes.get("scale_factor", 1), attributes.get("add_offset", 0))
        stored = np.uint8 if array.dtype.kind == "b" else array.dtype.newbyteorder("=")
        self.stored = np.promote_types(stored, np.float32 if stored == np.float16 else stored)

    def compute(self, block: Block, output: None) -> Cells:
        cells = np.asanyarray(self.array[block.window.slices])
        values, place = np.asarray(cells, self.stored), f'the array "{self.name}"'
        missing = gaps(values, np.ma.getmask(cells), self.declared, self.nodata, place)
        return np.ma.MaskedArray(self.scaling.applied(values), missing)


class Scaling(NamedTuple):
    """From stored numbers to real ones."""

    scale: float
    offset: float

    def dtype(self, stored: Any) -> np.dtype[Any]:
        return np.dtype(stored if self == (1, 0) else np.float64)

    def applied(self, values: Any) -> Any:
        return values if self == (1, 0) else values * np.float64(self.scale) + self.offset


def is_array(value: object) -> bool:
    xarray = sys.modules.get("xarray")
    return isinstance(value, np.ndarray) or (
        xarray is not None and isinstance(value, xarray.DataArray | xarray.Dataset)
    )


def from_array(array: Any, nodata: NoData = None) -> Stack:
    if isinstance(array, np.ndarray):
        if array.ndim != 2:
            raise ToolboxError(
                f"a numpy array must have 2 dimensions, not {array.ndim}. Predictors are matched "
                "by name, so give a stack as {name: 2-D array}."
            )
        return Stack([placed_map(array, Grid(*array.shape), "map", {}, nodata)])
    if hasattr(array, "data_vars"):
        layers = {str(name): layer for name, layer in array.data_vars.items() if layer.ndim > 1}
        return Stack.joined({name: from_array(layer, nodata) for name, layer in layers.items()})
    return _from_data_array(array, nodata)


def placed_map(
    array: Any, grid: Grid, name: str, attributes: Mapping[str, Any] = {}, nodata: NoData = None
) -> Map:
    source = InMemory(array, grid, name, attributes, nodata)
    dtype, units = source.scaling.dtype(source.stored), attributes.get("units")
    return Map(source, None, name, dtype, units=units if isinstance(units, str) else None)


def _from_data_array(array: "xr.DataArray", nodata: NoData) -> Stack:
    import rioxarray  # noqa: F401 (it adds `.rio`)

    if array.ndim not in (2, 3):
        raise ToolboxError(f"a DataArray must have 2 or 3 dimensions, not {array.dims}.")
    y, x = (
        next((dim for dim in array.dims if str(dim).lower() in known), array.dims[position])
        for known, position in ((_Y_NAMES, -2), (_X_NAMES, -1))
    )
    array = array.transpose(..., y, x)
    grid = Grid(array.shape[-2], array.shape[-1])
    if x in array.coords and y in array.coords:
        stated = array.rio.set_spatial_dims(x, y).rio.transform()
        width, west = _axis(array[x].to_numpy(), stated.a, str(x))
        height, north = _axis(array[y].to_numpy(), stated.e, str(y))
        grid = Grid(*grid.shape, Affine(width, 0, west, 0, height, north), array.rio.crs)
    data = array.data if grid.north_up() is grid else array.data[..., ::-1, :]
    layers = [data] if array.ndim == 2 else list(data)
    named = zip(layers, _layer_names(array), strict=True)
    return Stack([placed_map(layer, grid.north_up(), name, array.attrs, nodata) for layer, name in named])


def _axis(centres: Any, stated_step: float, name: str) -> tuple[float, float]:
    """The step and the outer edge. Coordinates outlive a slice, which a stored transform may not."""
    centres = centres.astype(np.float64)
    step = (centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else stated_step
    if not step or not np.allclose(np.diff(centres), step, rtol=0.02, atol=0):
        raise ToolboxError(f'the coordinates "{name}" are not evenly spaced. Regrid the array.')
    return float(step), float(centres[0] - step / 2)


def _layer_names(array: "xr.DataArray") -> list[str]:
    described = array.attrs.get("long_name")
    if array.ndim == 2:
        band = array["band"].item() if "band" in array.coords else None
        texts = (name for name in (band, array.name, described) if isinstance(name, str))
        return [next(texts, "map")]
    labels = array[array.dims[0]].to_numpy().tolist()
    if array.dims[0] not in array.coords:
        labels = [position + 1 for position in labels]
    # rioxarray numbers the bands, and keeps all their names even after some are dropped.
    if isinstance(described, tuple | list) and set(labels) <= set(range(1, len(described) + 1)):
        return [str(described[band - 1]) for band in labels]
    return [str(label) for label in labels]


def to_xarray(raster: Raster) -> "xr.DataArray":
    import rioxarray  # noqa: F401 (it adds `.rio`)
    import xarray as xr

    grid, stack = raster.grid, Stack(raster.layers)
    if grid.is_rotated:
        raise ToolboxError("a rotated grid has no x and y axes. Use raster.align first.")
    cells = stack.read()
    values = cells.data
    if values.dtype.kind != "f" and cells.mask.any():
        values = np.ma.filled(cells.astype(np.result_type(cells.dtype, np.float32)), np.nan)
    coordinates: dict[str, Any] = {}
    if grid.is_placed:
        coordinates["y"] = grid.coordinates(np.arange(grid.height) + 0.5, 0)[1]
        coordinates["x"] = grid.coordinates(0, np.arange(grid.width) + 0.5)[0]
    if isinstance(raster, Stack):
        labels: list[Any] = list(stack.names)
        if raster.dimension == "class" and all(name.lstrip("-").isdecimal() for name in labels):
            labels = [int(name) for name in labels]
        dimensions = raster.dimension, "y", "x"
        array = xr.DataArray(values, {raster.dimension: labels, **coordinates}, dimensions)
    else:
        array = xr.DataArray(values[0], coordinates, ("y", "x"), name=stack.names[0])
    if grid.is_placed:
        array.rio.write_transform(grid.transform, inplace=True)
    if grid.crs:
        array.rio.write_crs(grid.crs, inplace=True)
    return array
