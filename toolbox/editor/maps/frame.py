"""Where the pixels of a tile lie. The page shows everything in the rows and columns of one map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from toolbox.errors import ToolboxError
from toolbox.spatial.extents import locate_cells
from toolbox.spatial.ground import ground_of, turn_of
from toolbox.spatial.places import Places
from toolbox.spatial.seams import wrap
from toolbox.values import Grid, Window
from toolbox.values.blocks.planning import TILE
from toolbox.values.crs import is_same_crs

_WIDEST = 5


def compute_tile_width(grid: Grid) -> int:
    """In pixels on the screen, such that a metre is as long across as it is down."""
    return round(TILE / float(np.clip(grid.aspect, 1 / _WIDEST, _WIDEST)))


@dataclass(frozen=True)
class Tile:
    """At zoom 0 a pixel is a cell of the grid, and each step doubles the scale."""

    grid: Grid
    z: int
    x: int
    y: int

    @property
    def span(self) -> int:
        """The cells along each side."""
        return TILE >> self.z if self.z > 0 else TILE << -self.z

    @property
    def window(self) -> Window | None:
        """Its cells on the grid, if it has any."""
        top, left = self.y * self.span, self.x * self.span
        if not (0 <= top < self.grid.height and 0 <= left < self.grid.width):
            return None
        return Window(
            top, left, min(self.span, self.grid.height - top), min(self.span, self.grid.width - left)
        )

    def positions(self, width: int = TILE) -> Any:
        """The row and the column of the centre of each pixel."""
        down, across = ((np.arange(count) + 0.5) / count for count in (TILE, width))
        return np.array(np.meshgrid(self.y + down, self.x + across, indexing="ij")) * self.span


def locate(grid: Grid, positions: Any, crs: str | None) -> Any:
    """The x and y in a CRS of rows and columns. NaN where they are off the earth."""
    x, y = grid.coordinates(*positions)
    if not (crs and grid.wkt) or is_same_crs(grid.wkt, crs):
        return np.array([x, y])
    own = ground_of(grid.wkt)
    is_past_pole = own.crs.is_geographic & (np.abs(y * own.unit) > np.pi / 2)
    return np.where(is_past_pole, np.nan, locate_cells(grid, positions, crs))


def find_cells(view: Grid, positions: Any, grid: Grid) -> Any:
    """The rows and columns of the cells of a grid that lie at positions of the view. -1 where none does."""
    if grid.list_differences(view):
        if not (view.is_placed and grid.is_placed):
            raise ToolboxError(
                "these maps differ in size, and one has no coordinates, so they cannot share a view."
            )
        if bool(view.crs) != bool(grid.crs) and view.could_be_degrees != grid.could_be_degrees:
            raise ToolboxError(
                "one of these maps has no CRS, so they cannot share a view. Give it with the reader option "
                "crs."
            )
        places = Places(locate(view, positions, grid.wkt), grid.wkt or view.wkt)
        positions = grid.positions(*places.on(grid))
    rows, columns = np.floor(positions)
    is_inside = (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
    return np.where(is_inside, [rows, columns], -1).astype(np.int64)


def place_points(places: Places, grid: Grid) -> Any:
    """(place, 2): the column and the row. A longitude is taken where it lies nearest to the map."""
    x, y = places.on(grid)
    if turn := turn_of(grid.wkt or places.crs):
        x = wrap(x, (grid.bounds[0] + grid.bounds[2] - turn) / 2, turn)
    return np.array(grid.positions(x, y))[::-1].T
