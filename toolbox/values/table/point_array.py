"""A column of points that stays two rows of numbers until somebody asks for its shapes.

Making, reading and freeing shapely's points costs more than reading and writing the table that they are in.
geopandas reaches them only through its private `_data`, so all that is not written here works as ever.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import shapely
from geopandas.array import GeometryArray
from numpy.typing import NDArray
from pandas.api.extensions import take
from pandas.api.indexers import check_array_indexer

from toolbox.base.garbage import pause_collection


@dataclass
class _Points:
    """An array shares this with its views. The shapes can be changed, so once they exist only they count."""

    xy: NDArray[np.float64]
    shapes: NDArray[Any] | None = None


class _PassingForItsBase(type):
    def __ne__(cls, other: object) -> bool:
        """`DataFrame.equals` compares the types of two columns so."""
        return other is not cls and other is not GeometryArray


class PointArray(GeometryArray, metaclass=_PassingForItsBase):
    def __init__(self, points: _Points, crs: Any) -> None:
        self._points, self._sindex, self._crs = points, None, crs

    @classmethod
    def of(cls, xy: Any, crs: Any) -> "PointArray":
        """A point that lacks a coordinate is missing."""
        whole = np.ascontiguousarray(np.where(np.isfinite(xy).all(axis=0), xy, np.nan), np.float64)
        points = cls(_Points(whole), None)
        points.crs = crs
        return points

    @property
    def plain_xy(self) -> NDArray[np.float64] | None:
        """(2, record), which callers do not change; or None once there are shapes."""
        return self._points.xy if self._points.shapes is None else None

    @property
    def _data(self) -> NDArray[Any]:
        if self._points.shapes is None:
            self._points.shapes = _make_shapes(self._points.xy)
        return self._points.shapes

    @property
    def size(self) -> int:
        return int(self._points.xy.shape[1])

    @property
    def nbytes(self) -> int:
        return self._points.xy.nbytes

    def isna(self) -> Any:
        return super().isna() if self.plain_xy is None else np.isnan(self.plain_xy[0])

    def copy(self, *_: Any, **__: Any) -> Any:
        return super().copy() if self.plain_xy is None else self._with(self.plain_xy)

    def take(self, indices: Any, allow_fill: bool = False, fill_value: Any = None) -> Any:
        if self.plain_xy is None or isinstance(fill_value, shapely.Geometry):
            return super().take(indices, allow_fill, fill_value)
        return self._with(np.array([take(axis, indices, allow_fill=allow_fill) for axis in self.plain_xy]))

    def __getitem__(self, key: Any) -> Any:
        if self.plain_xy is None or isinstance(key, Integral | tuple):
            return super().__getitem__(key)
        if isinstance(key, slice) and key == slice(None):
            return PointArray(self._points, self._crs)
        return self._with(self.plain_xy[:, check_array_indexer(self, key)])

    def __reduce__(self) -> Any:
        """A pickled table opens without the toolbox."""
        return GeometryArray, (self._data, self._crs)

    def _with(self, xy: NDArray[np.float64]) -> "PointArray":
        return PointArray(_Points(xy), self._crs)


def _make_shapes(xy: NDArray[np.float64]) -> NDArray[Any]:
    with pause_collection():
        shapes = shapely.points(*xy)
    shapes[np.isnan(xy[0])] = None
    return shapes
