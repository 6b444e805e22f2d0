"""Coordinate reference systems: reading what users type, naming one, and telling whether two are the same."""

from functools import lru_cache
from typing import Any

import numpy as np
from rasterio.crs import CRS

from toolbox.errors import ToolboxError

LOCAL = CRS.from_wkt('LOCAL_CS["local",UNIT["metre",1]]')
"""Metres on a plane that is not tied to the earth."""

NEEDS_CRS = (
    "this needs metres, but {} no CRS, and coordinates that could be degrees. Give it with the reader option "
    "crs: EPSG:4326 for longitude and latitude, or local for plain metres."
)

_SLACK_METRES = 0.05  # Different definitions of one CRS round their parameters differently.


def parse_crs(given: str | int) -> Any:
    """Parse a CRS that a user gave, and return it as a `pyproj.CRS`."""
    import pyproj

    try:
        return pyproj.CRS.from_user_input(LOCAL.to_wkt() if given == "local" else given)
    except pyproj.exceptions.CRSError:
        raise ToolboxError(f'the crs "{given}" is not known. Give a code such as EPSG:32618.') from None


def as_grid_crs(crs: Any) -> CRS:
    """Convert a `pyproj.CRS`, or its WKT, to the type of CRS that a grid has."""
    return CRS.from_wkt(crs if isinstance(crs, str) else crs.to_wkt())


def describe_crs(crs: CRS) -> str:
    return f"EPSG:{crs.to_epsg()}" if crs.to_epsg() else str(crs.to_proj4() or crs.to_wkt())


def could_be_degrees(x: Any, y: Any) -> bool:
    """Tell whether the coordinates could be longitudes and latitudes. Missing ones are ignored."""
    return not ((np.abs(x) > 360.5).any() or (np.abs(y) > 90.5).any())


def is_same_crs(a: CRS | str, b: CRS | str) -> bool:
    """Tell whether an x and a y mean the same place in both, whatever their names and order of axes."""
    return (
        a is b or a == b or _mean_the_same(*(crs if isinstance(crs, str) else crs.to_wkt() for crs in (a, b)))
    )


@lru_cache(maxsize=64)
def _mean_the_same(first: str, second: str) -> bool:
    a, b = to_horizontal(first), to_horizontal(second)
    if a.equals(b, ignore_axis_order=True):
        return True
    units = [crs.axis_info[0].unit_conversion_factor for crs in (a, b)]
    if a.is_geographic != b.is_geographic or not np.isclose(units[0], units[1], rtol=1e-9, atol=0):
        return False
    if a.geodetic_crs is None or b.geodetic_crs is None:
        return a.geodetic_crs is b.geodetic_crs
    if not np.allclose(_measure_ellipsoid(a), _measure_ellipsoid(b), rtol=0, atol=1e-3):
        return False
    gaps = np.hypot(*(_project_probes(a) - _project_probes(b))) * units[0] * (6.4e6 if a.is_geographic else 1)
    gaps = gaps[np.isfinite(gaps)]
    if not gaps.size or np.median(gaps) > _SLACK_METRES:
        return False
    # A definition that names only the ellipsoid matches any datum on it.
    return len({_find_lonlat_crs(crs).to_epsg() for crs in (a, b)} - {None}) < 2


def to_horizontal(wkt: str) -> Any:
    """Return the horizontal part of a CRS as a `pyproj.CRS`, without any heights or datum shift."""
    import pyproj

    crs = pyproj.CRS.from_user_input(wkt)
    while crs.is_compound or crs.is_bound:
        crs = crs.sub_crs_list[0] if crs.is_compound else crs.source_crs or crs
    return crs.to_2d()


def find_height_unit(wkt: str) -> str | None:
    """Find the unit of the vertical axis of a compound CRS."""
    if "VERT" not in wkt:
        return None
    return next((axis.unit_name for axis in parse_crs(wkt).axis_info if axis.direction == "up"), None)


def _find_lonlat_crs(crs: Any) -> Any:
    """Find the lon/lat CRS from which a projection or a rotated pole is derived."""
    return crs.source_crs or crs


def _measure_ellipsoid(crs: Any) -> list[float]:
    return [crs.ellipsoid.semi_major_metre, crs.ellipsoid.semi_minor_metre, crs.prime_meridian.longitude]


def _project_probes(crs: Any) -> Any:
    """Project some test places from all over the earth into a CRS."""
    import pyproj

    angles = np.radians(np.mgrid[-175:180:10, -85:90:10].reshape(2, -1))
    angles /= _find_lonlat_crs(crs).axis_info[0].unit_conversion_factor
    found = np.array(
        pyproj.Transformer.from_crs(_find_lonlat_crs(crs), crs, always_xy=True).transform(*angles)
    )
    return np.where(np.isfinite(found), found, np.nan)
