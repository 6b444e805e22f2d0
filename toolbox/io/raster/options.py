"""The options of the raster readers, which state or correct what a file says about its layers."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import PrivateAttr
from rasterio.crs import CRS

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.io.raster.choices import Contents, Date, Labels, Time
from toolbox.registry import Args, Captions, Crs, Name, Names, NamesOf
from toolbox.registry.hints import DIMENSIONS, VARIABLES
from toolbox.values import Grid, Map
from toolbox.values.crs import as_grid_crs, describe_crs, find_height_unit, parse_crs
from toolbox.values.gaps import StatedNoData
from toolbox.values.raster.maps import declare_classes, group_by_grid, relocate
from toolbox.values.raster.units import names_something


class StackOptions(Args):
    variable: Annotated[Names | None, VARIABLES] = None
    """The variables to read from a netCDF file, a Zarr store or a data set. The default is all."""
    time: Time = None
    """The time steps to read: a date such as 2012, 2012-06 or 2012-06-30, or a range from one to another,
    with both ends. Layers without a time are kept."""
    select: Annotated[dict[Name, Labels], DIMENSIONS, Captions("dimension", "value")] | None = None
    """The value or values to read along any other dimension, such as {depth: 15}."""
    dates: Literal["names"] | list[Date] | None = None
    """The times of layers whose files hold none: a date for each layer, or names to take them from names such
    as ndvi_2012-06-30."""
    nodata: StatedNoData = None
    """A value that means missing and is not declared, or a list of them. Give "none", alone or in the list,
    if a value such as -9999 is real."""
    crs: Crs | None = None
    """The coordinate reference system that the cells are in, such as EPSG:32618. It replaces the file's own,
    and nothing is reprojected. Give local for plain metres, or none to drop the file's."""
    units: str | Annotated[dict[Name, str], NamesOf(), Captions("layer", "units")] | None = None
    """The units of all layers, such as ft, or of some layers, as {layer: units}. Nothing is converted."""
    categorical: Annotated[bool | Names | None, NamesOf()] = None
    """Which layers hold codes of classes: true for all, false for none, or a list. Layers that are not listed
    then hold measurements, unless the file says otherwise."""
    support: Literal["none"] | None = None
    """Give none to read a prediction without the support layer that was saved with it."""
    sidecars: Literal["none"] | None = None
    """Give none to ask for no file beside a URL, as a signed address needs."""

    _contents: Contents = PrivateAttr(default_factory=Contents)

    @property
    def contents(self) -> Contents:
        """What the sources that were opened with these options have to choose from."""
        return self._contents

    @property
    def stated_crs(self) -> CRS | None:
        return None if self.crs in (None, "none") else as_grid_crs(parse_crs(self.crs))


class MapOptions(StackOptions):
    band: Annotated[int | str | None, NamesOf()] = None
    """The layer to take from a file with several: its name, or its number from 1."""


def declare_crs(layers: list[Map], options: StackOptions) -> list[Map]:
    """The layers of one file or array, in the CRS that the user gave, and with no meridian twice."""
    stated = options.stated_crs
    located: dict[Map, Map] = {}
    for grid, own in group_by_grid(layers).items():
        if options.crs is not None:
            grid = replace(grid, crs=stated)
        _check_place(grid, is_stated=stated is not None)
        if (narrower := replace(grid, width=grid.width - 1)).wraps:
            feedback.note("The last column is left out, as it lies on the same meridian as the first.")
            grid = narrower
        if options.crs is not None or grid is narrower:
            located |= zip(own, relocate(own, grid), strict=True)
    return [located.get(layer, layer) for layer in layers]


def add_height_units(layers: list[Map]) -> list[Map]:
    """Layers without units take those of the vertical axis of their CRS, as GDAL has it for a GeoTIFF."""
    units = {grid: find_height_unit(grid.wkt) for grid in {layer.grid for layer in layers} if grid.wkt}
    return [
        replace(layer, units=unit)
        if (unit := units.get(layer.grid))
        and layer.holds in (None, "values")
        and not names_something(layer.units)
        else layer
        for layer in layers
    ]


def _check_place(grid: Grid, is_stated: bool) -> None:
    if grid.crs and not grid.is_placed:
        raise ToolboxError(
            f"it has a CRS ({describe_crs(grid.crs)}) but no transform, so its cells have no location. "
            "Export it "
            'again with its georeferencing, or read it as a bare array with the option crs: "none".'
        )
    if is_stated and grid.crs and grid.crs.is_geographic and not grid.could_be_degrees:
        bounds = names.format_list(f"{edge:.8g}" for edge in grid.bounds)
        raise ToolboxError(
            f"the option crs says degrees, but its bounds are {bounds}. Give the CRS that it is in. To "
            "reproject it, use raster.align.",
            about="crs",
        )


def declare_meaning(layers: list[Map], options: StackOptions) -> list[Map]:
    """The layers with the user's word on their units, classes and support."""
    known = [layer.name for layer in layers]
    units = dict.fromkeys(known, options.units) if isinstance(options.units, str) else options.units or {}
    units = {names.find(name, known, "layer"): unit for name, unit in units.items()}
    layers = [replace(layer, units=units[layer.name]) if layer.name in units else layer for layer in layers]
    if options.categorical:
        layers = declare_classes(layers, options.categorical)
    elif options.categorical is not None:
        layers = [replace(layer, holds="values", categories={}, palette={}) for layer in layers]
    return [layer.with_support(None) if options.support and layer.support else layer for layer in layers]
