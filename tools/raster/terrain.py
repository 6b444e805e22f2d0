import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from toolbox.errors import ToolboxError
from toolbox.registry import Args, Outline, tool
from toolbox.values import Block, Cells, Map, Stack, Window
from toolbox.values.blocks.fixed_tiles import FixedTiles
from toolbox.values.raster.masks import as_floats, from_floats
from toolbox.values.raster.units import names_something, to_metres

Measure = Literal["slope", "aspect", "northness", "eastness", "tpi", "tri", "curvature"]
_NEAR_NORTH = 5  # degrees; a UTM zone stays within 3
_FLAT = 1e-8  # degrees of slope, which rounding alone can give
_PER_METRE = 1000, 100, 1 / 0.0254, 1 / 0.3048, 0.001  # mm, cm, inches, feet and km
_ROUNDED = 0.01  # People write 3.28 for the feet in a metre.
_GIVE_UNITS = "Give them with the reader option units, such as m or ft."


class Terrain(Args):
    map: Map
    """A map of heights. Heights in feet or another unit of length are converted to metres."""
    measures: Annotated[list[Measure], Field(min_length=1)] = ["slope", "northness", "eastness", "tpi"]
    """The measures to compute, each from 3 x 3 cells. They are slope and aspect in degrees, the cosine and
    sine of aspect, the topographic position and ruggedness indices, and the total curvature."""


@tool(
    "raster.terrain",
    Terrain,
    foresee=lambda args: {"stack": Outline(tuple(args.measures), args.map.grid)},
    keywords=["DEM", "slope", "aspect", "elevation"],
)
def terrain(args: Terrain) -> Stack:
    """Compute the slope and other measures of terrain from a map of heights.

    The measures are those of the package landschaft. Give a model northness and eastness rather than aspect,
    because aspects of 359 and 1 degrees are far apart as numbers. Flat ground has no aspect, and its
    northness and eastness are 0.
    """
    measuring = _TerrainOperation(args.map)
    units = {"slope": "degrees", "aspect": "degrees", "tpi": "m", "tri": "m"}
    return Stack(
        [
            Map(measuring, name, name, np.dtype(np.float64), units=units.get(name), holds="values")
            for name in args.measures
        ]
    )


def _find_metres_per_height(heights: Map, plane_unit: float) -> float:
    """Find the metres in one unit of the heights.

    Heights without units count as metres. If the CRS is in feet, they are just as often in feet, so that is
    an error.
    """
    if heights.is_categorical:
        raise ToolboxError(
            f'"{heights.name}" holds classes, and terrain needs heights. If it does hold heights, read it '
            "with the option categorical: false."
        )
    if heights.units and (metres := to_metres(heights.units)):
        return metres
    if names_something(heights.units):
        raise ToolboxError(f'the heights are in "{heights.units}", which is no known length. {_GIVE_UNITS}')
    for units, factor in heights.scaled_from.items():
        if (metres := to_metres(units)) and not _gives_metres(metres, factor):
            raise ToolboxError(
                f'"{heights.name}" was calculated from heights in {units}, which leaves its own units open. '
                "Give them with the setting units of raster.calc, or with tb.read_map(map, units=...)."
            )
    if 0 < plane_unit < 1:
        raise ToolboxError(f"the CRS is in feet, and the heights have no units. {_GIVE_UNITS}")
    return 1.0


def _gives_metres(metres_per_unit: float, factor: float | None) -> bool:
    """Tell whether a factor converts a length to metres, or scales metres without changing their unit."""
    if metres_per_unit != 1:
        return factor is not None and math.isclose(factor, metres_per_unit, rel_tol=_ROUNDED)
    return factor is None or not any(math.isclose(factor, each, rel_tol=_ROUNDED) for each in _PER_METRE)


class _TerrainOperation(FixedTiles):
    halo = 1

    def __init__(self, heights: Map) -> None:
        from toolbox.spatial.ground import find_regular_unit, ground_of

        self.grid, self.parents, self.unit = heights.grid, [heights], find_regular_unit(heights.grid)
        self.metres = _find_metres_per_height(heights, self.unit)
        self.turned = None
        """The ground of a projection whose y axis does not point north, or whose x does not point east."""
        if self.grid.wkt and (ground := ground_of(self.grid.wkt)).crs.is_projected:
            x, y = self.grid.sample_lattice()
            off = [ground.to_bearings(x, y, np.full(x.shape, way)) - way for way in (0, 90)]
            self.turned = ground if (np.abs((np.array(off) + 180) % 360 - 180) > _NEAR_NORTH).any() else None

    def compute_tile(self, block: Block, name: str) -> Cells:
        return block.once((self, "tile", name), lambda: self._measure(block, name))

    def _measure(self, block: Block, name: str) -> Cells:
        from landschaft import surface

        if name in ("northness", "eastness"):
            aspect = np.radians(self.compute_tile(block, "aspect").data)
            facing = (np.cos if name == "northness" else np.sin)(aspect)
            return from_floats(np.where(self._is_flat(block), 0, facing))
        heights = block.once(self, lambda: self._read_heights(block))
        top, left, height, width = block.window
        west, south, east, north = np.array(
            self.grid.part(Window(top - 1, left - 1, height + 2, width + 2)).bounds
        ) * (self.unit or 1)
        place = {"extent": (west, east, south, north), "crs": None if self.unit else "EPSG:4326"}
        if name in ("slope", "aspect"):
            found = surface.terrain(heights, name, **place)
        else:
            found = (
                surface.curvature(heights, "total", **place)
                if name == "curvature"
                else getattr(surface, name)(heights, **place)
            )
        values = found.values[1:-1, 1:-1]
        if name == "aspect":
            values = np.where(self._is_flat(block), np.nan, values)
            if self.turned:
                x, y = self.grid.centres(block.window).reshape(2, *values.shape)
                values = self.turned.to_bearings(x, y, values)
        return from_floats(values)

    def _is_flat(self, block: Block) -> Any:
        return self.compute_tile(block, "slope").data < _FLAT

    def _read_heights(self, block: Block) -> Any:
        heights = as_floats(block.read_around(self.parents[0], self.halo))
        return heights if self.metres == 1 else heights * self.metres
