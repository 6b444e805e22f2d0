"""Where the records of a table lie."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from toolbox.errors import ToolboxError
from toolbox.values.base import Table
from toolbox.values.places import NO_LOCATIONS, has_geometry, plain_xy, points_at


@dataclass(frozen=True, eq=False)
class Places:
    xy: NDArray[np.float64]
    """(2, record); NaN for a record without a location."""
    crs: str | None
    """As WKT."""

    @classmethod
    def of(cls, table: Table) -> Self | None:
        """The points of a GeoDataFrame, or the centres of its other shapes."""
        if not has_geometry(table):
            return None
        xy = plain_xy(table)
        xy = _centres(np.asarray(table.geometry.array)) if xy is None else xy.copy()
        return cls(xy, table.crs.to_wkt() if table.crs else None)

    @classmethod
    def required(cls, table: Table) -> Self:
        places = cls.of(table)
        if places is None:
            raise ToolboxError(NO_LOCATIONS)
        return places

    def to_crs(self, crs: Any) -> "Places":
        """Where either CRS is unknown, the coordinates are taken to be in the other."""
        if not crs or not self.crs:
            return self
        from toolbox.spatial.ground import reprojected

        target = crs if isinstance(crs, str) else crs.to_wkt()
        return Places(reprojected(self.xy, self.crs, target), target)

    def __getitem__(self, rows: Any) -> "Places":
        return Places(self.xy[:, rows], self.crs)


def _centres(shapes: NDArray[Any]) -> NDArray[np.float64]:
    import shapely

    is_other = shapely.get_type_id(shapes) > 0
    if is_other.any():
        shapes = np.where(is_other, shapely.centroid(shapes), shapes)
    return np.ascontiguousarray(shapely.bounds(shapes)[:, :2].T)


def extent_text(x: Any, y: Any) -> str:
    if not np.isfinite(x + y).any():
        return "no valid location"
    return f"x {np.nanmin(x):.8g} to {np.nanmax(x):.8g}, y {np.nanmin(y):.8g} to {np.nanmax(y):.8g}"


def located_table(columns: dict[str, Any], places: Places | None) -> Table:
    if places is None:
        import pandas as pd

        return pd.DataFrame(columns)
    import geopandas

    return geopandas.GeoDataFrame(columns, geometry=points_at(places.xy, places.crs))
