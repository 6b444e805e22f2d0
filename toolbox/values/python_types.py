"""What a caller in Python may give for a map, a stack, a table or a CRS."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Protocol

from numpy.typing import NDArray
from typing_extensions import TypeAliasType

from toolbox.base.paths import Url
from toolbox.values.base import Table
from toolbox.values.raster.maps import Map, Stack


class XarrayObject(Protocol):
    """A `DataArray` or a `Dataset`. They are not named here, because xarray is slow to import."""

    @property
    def coords(self) -> Any: ...


class CrsObject(Protocol):
    """A CRS of rasterio or pyproj."""

    def to_wkt(self) -> str: ...


# A signature shows such an alias by its name.
MapLike = TypeAliasType("MapLike", Map | Stack | str | PathLike[str] | Url | NDArray[Any] | XarrayObject)
StackLike = TypeAliasType("StackLike", "MapLike | Sequence[StackLike] | Mapping[Any, StackLike]")
TableLike = TypeAliasType("TableLike", Table | str | PathLike[str])
CrsLike = TypeAliasType("CrsLike", str | int | CrsObject)
