"""Coordinate reference systems for the user to choose from."""

from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.io import read_stack
from toolbox.io.formats import GEOTIFF
from toolbox.spatial.places import Places
from toolbox.values.crs import describe_crs

_MOST_FOUND, _MOST_OPENED = 30, 12


def search_crs(search: str) -> dict[str, str]:
    """By code, the names of those that have every word of the search."""
    words = search.lower().split()
    found = (
        (code, name)
        for code, name in _list_all_crs().items()
        if all(w in f"{code} {name}".lower() for w in words)
    )
    return dict(
        sorted(found, key=lambda pair: (not pair[1].startswith("WGS 84"), len(pair[1])))[:_MOST_FOUND]
    )


@cache
def _list_all_crs() -> dict[str, str]:
    from pyproj.database import query_crs_info
    from pyproj.enums import PJType

    known = query_crs_info("EPSG", [PJType.GEOGRAPHIC_2D_CRS, PJType.PROJECTED_CRS])
    return {f"EPSG:{crs.code}": crs.name for crs in known}


def find_crs_of_neighbours(path: Path, places: Places) -> dict[str, str]:
    """The CRS of each GeoTIFF beside a table whose bounds hold most of its coordinates, with that file."""
    found: dict[str, str] = {}
    x, y = places.xy
    rasters = (file for file in sorted(path.parent.iterdir()) if file.suffix.lower() in GEOTIFF)
    for file in islice(rasters, _MOST_OPENED):
        with suppress(ToolboxError), feedback.silence_notes():
            grid = read_stack(file).grid
            west, south, east, north = grid.bounds
            inside = (x >= west) & (x <= east) & (y >= south) & (y <= north)
            if grid.crs and 2 * inside.sum() > np.isfinite(x).sum():
                found.setdefault(describe_crs(grid.crs), f"as {file.name}")
    return found
