"""Where the records of a table lie."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from toolbox.values.base import Table


def has_geometry(table: Table) -> bool:
    return any(dtype.name == "geometry" for dtype in table.dtypes) and hasattr(table, "to_crs")


def attribute_names(table: Table) -> list[str]:
    return [name for name, dtype in table.dtypes.items() if dtype.name != "geometry"]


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
        import shapely

        shapes: Any = np.asarray(table.geometry.array)
        is_other = shapely.get_type_id(shapes) > 0
        if is_other.any():
            shapes = np.where(is_other, shapely.centroid(shapes), shapes)
        xy = np.ascontiguousarray(shapely.bounds(shapes)[:, :2].T)
        return cls(xy, table.crs.to_wkt() if table.crs else None)

    def __getitem__(self, rows: Any) -> "Places":
        return Places(self.xy[:, rows], self.crs)
