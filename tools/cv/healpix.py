from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from toolbox.array_types import Ints
from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.registry import tool
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.recipe import (
    Buffered,
    Counted,
    FoldRecipe,
    Grouped,
    Observed,
    Seeded,
    assign_folds,
    foresee,
)
from toolbox.tools.cv.scheme import Scheme

_EARTH_KM2 = 510_065_622
_DEEPEST = 29


class Healpix(Grouped, Buffered, Seeded, Counted):
    depth: Annotated[int, Field(ge=0, le=_DEEPEST)]
    """The depth of the HEALPix cells. Each step halves a cell's side, which is about 100 km at depth 6 and 6
    km at depth 10."""


@tool("cv.healpix", Healpix, foresee=foresee, keywords=["cross-validation", "spatial", "global"])
def healpix(args: Healpix) -> Scheme:
    """Make folds from nested HEALPix cells on WGS84, which have the same area all over the earth."""
    return FoldRecipe("cv.healpix", args, _divide)


def _divide(args: Healpix, origin: Origin, _: Observed) -> Folds:
    from healpix_geo.nested import lonlat_to_healpix

    if not origin.require_places().crs:
        raise ToolboxError("the locations have no CRS. Give it with the reader option crs.")
    lon, lat = replace(origin, places=origin.require_places().to_crs("EPSG:4326")).require_places().xy
    finest = lonlat_to_healpix(lon, lat, _DEEPEST, ellipsoid="WGS84", num_threads=1)

    def cells(depth: int) -> Ints:
        return np.unique(finest >> np.uint64(2 * (_DEEPEST - depth)), return_inverse=True)[1]

    groups = cells(args.depth)
    occupied = int(groups.max()) + 1
    if occupied < args.k:
        deeper = next((d for d in range(args.depth, _DEEPEST + 1) if cells(d).max() + 1 >= args.k), None)
        raise ToolboxError(
            f"depth {args.depth} gives {names.format_count(occupied, 'occupied cell')}, "
            f"fewer than the {args.k} "
            "folds. " + (f"Try depth {deeper}, or a lower k." if deeper else "Use a lower k.")
        )
    side = np.sqrt(_EARTH_KM2 / (12 * 4**args.depth))
    description = f"{occupied:,} HEALPix cells of depth {args.depth} (about {names.format_number(side)} km)"
    return Folds.partition(description, range(args.k), assign_folds(groups, args.k, args.seed))
