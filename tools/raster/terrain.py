from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from toolbox.registry import Args, Outline, tool
from toolbox.values import Block, Cells, Map, Stack, Window
from toolbox.values.masks import as_floats, from_floats
from toolbox.values.tiles import FixedTiles

Measure = Literal["slope", "aspect", "northness", "eastness", "tpi", "tri", "curvature"]


class Terrain(Args):
    map: Map
    """Heights in metres."""
    measures: Annotated[list[Measure], Field(min_length=1)] = ["slope", "northness", "eastness", "tpi"]
    """Each from 3 x 3 cells: slope and aspect in degrees, the cosine and sine of aspect, the topographic
    position and ruggedness indices, and the total curvature."""


@tool("raster.terrain", Terrain, foresee=lambda args: {"stack": Outline(tuple(args.measures), args.map.grid)})
def terrain(args: Terrain) -> Stack:
    """Slope and other measures of terrain, by landschaft.

    A model should get northness and eastness rather than aspect, in which 359 lies far from 1.
    """
    measuring = _Measuring(args.map)
    units = {"slope": "degrees", "aspect": "degrees"}
    return Stack(
        [Map(measuring, name, name, np.dtype(np.float64), units=units.get(name)) for name in args.measures]
    )


class _Measuring(FixedTiles):
    def __init__(self, heights: Map) -> None:
        from toolbox.spatial.ground import regular_unit

        self.grid, self.parents, self.unit = heights.grid, [heights], regular_unit(heights.grid)

    def compute_tile(self, block: Block, name: str) -> Cells:
        return block.once((self, "tile", name), lambda: self._measured(block, name))

    def _measured(self, block: Block, name: str) -> Cells:
        from landschaft import surface

        if name in ("northness", "eastness"):
            aspect = np.radians(self.compute_tile(block, "aspect").data)
            return from_floats((np.cos if name == "northness" else np.sin)(aspect))
        heights = block.once(self, lambda: as_floats(block.read_around(self.parents[0], 1)))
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
        return from_floats(found.values[1:-1, 1:-1])
