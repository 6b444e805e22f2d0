"""Where the records of a table lie."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from toolbox.errors import ToolboxError
from toolbox.spatial.seams import wrap
from toolbox.values.base import Table
from toolbox.values.grid import Grid
from toolbox.values.table.columns import as_numbers
from toolbox.values.table.description import TableDescription, describe_table, description_of
from toolbox.values.table.geometry import NO_LOCATIONS, crs_of, has_geometry, make_points


@dataclass(frozen=True, eq=False)
class Places:
    xy: NDArray[np.float64]
    """The coordinates as (2, record), with NaN for a record without a location."""
    crs: str | None
    """The CRS as WKT."""
    is_plane: bool = False
    """Whether coordinates without a CRS count as lengths, even if they could be degrees."""

    @classmethod
    def of(cls, table: Table) -> Self | None:
        """Take the points of a GeoDataFrame, or the centres of its other shapes."""
        if not has_geometry(table):
            return None
        from toolbox.spatial.centres import find_shape_centres

        return cls(find_shape_centres(np.asarray(table.geometry.array), crs_of(table)), crs_of(table))

    @classmethod
    def require_from(cls, table: Table) -> Self:
        places = cls.of(table)
        if places is None:
            raise ToolboxError(NO_LOCATIONS)
        return places

    def to_crs(self, crs: Any) -> "Places":
        """Reproject the places. If either CRS is unknown, the coordinates are assumed to be in the other."""
        if not crs or not self.crs:
            return self
        from toolbox.spatial.ground import reproject_xy

        target = crs if isinstance(crs, str) else crs.to_wkt()
        return Places(reproject_xy(self.xy, self.crs, target), target)

    def on(self, grid: Grid) -> NDArray[np.float64]:
        """Return the x and y in a grid's own coordinates, whose longitudes may run from 0 to 360."""
        x, y = self.to_crs(grid.wkt).xy
        if crs := grid.wkt or self.crs:
            from toolbox.spatial.ground import ground_of

            if turn := ground_of(crs).turn:
                x = wrap(x, grid.bounds[0], turn)
        return np.array([x, y])

    def __getitem__(self, rows: Any) -> "Places":
        return Places(self.xy[:, rows], self.crs, self.is_plane)


def format_extent(x: Any, y: Any) -> str:
    if not np.isfinite(x + y).any():
        return "no valid location"
    return f"x {np.nanmin(x):.8g} to {np.nanmax(x):.8g}, y {np.nanmin(y):.8g} to {np.nanmax(y):.8g}"


def make_located_table(columns: dict[str, Any], places: Places | None) -> Table:
    if places is None:
        import pandas as pd

        return pd.DataFrame(columns)
    import geopandas

    return geopandas.GeoDataFrame(columns, geometry=make_points(places.xy, places.crs))


def find_places_in_columns(table: Table, described: TableDescription) -> Places | None:
    """Find the locations in a CSV that the toolbox wrote, even if it was read without x and y."""
    axes = [
        as_numbers(table[name])
        for name in (*described.list_columns_with_role("x"), *described.list_columns_with_role("y"))
    ]
    is_located = len(axes) == 2 and all(axis is not None for axis in axes)
    return Places(np.array(axes), described.crs) if is_located else None


def make_points_of_columns(table: Table) -> Table:
    """Give such a CSV its points back. Any other table is returned as it is."""
    if has_geometry(table) or not (places := find_places_in_columns(table, description_of(table))):
        return table
    located = table.set_geometry(make_points(places.xy, places.crs))
    return describe_table(located, description_of(table))
