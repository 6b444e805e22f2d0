from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.array_types import Ints
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Captions, tool
from toolbox.spatial.distances import Metric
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
    make_strata,
)
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.cv.tiling import Tiling
from toolbox.tools.cv.variograms import read_first_fit
from toolbox.tools.methods.variogram import estimate_autocorrelation_range
from toolbox.values import Table

_ALMOST_ALL, _MOST_ALONG = 0.9, 500


class Blocks(Grouped, Buffered, Seeded, Counted):
    variogram: Table | None = None
    """The curves that geostat.variogram has fitted. The range of the first curve becomes the size of the
    blocks."""
    size: Annotated[float, Field(gt=0)] | Literal["auto"] = "auto"
    """The width of a block, from one side to the opposite one, in metres on the ground. With auto it is the
    distance up to which the target is autocorrelated."""
    shape: Literal["square", "hexagon"] = "square"
    """The shape of the blocks."""
    offset: Annotated[list[float], Field(min_length=2, max_length=2), Captions("east", "north")] = [0.0, 0.0]
    """How far the blocks are moved from the origin of the CRS, in metres to the east and to the north."""
    stratify: bool = False
    """Whether the blocks are dealt so that each fold gets about the same share of each class. Use it where a
    class is rare or clustered, as presences are."""

    @model_validator(mode="after")
    def _check_one_size(self) -> Self:
        if self.variogram is not None and self.size != "auto":
            raise ToolboxError('give the input "variogram" or the setting size, not both.')
        return self


@tool("cv.blocks", Blocks, foresee=foresee, keywords=["cross-validation", "spatial"])
def blocks(args: Blocks) -> Scheme:
    """Make folds from spatial blocks, so that nearby records are held out together."""
    return FoldRecipe("cv.blocks", args, divide)


def divide(args: Blocks, origin: Origin, observed: Observed) -> Folds:
    tiling = Tiling(origin.require_places(), args.shape == "hexagon", args.offset)
    size = _choose_size(args, origin, observed, tiling) if args.size == "auto" else args.size
    groups, has_crs = tiling.blocks(size), origin.require_places().crs is not None
    occupied = int(groups.max()) + 1
    if occupied < args.k:
        smaller = tiling.choose_size(args.k, size)
        raise ToolboxError(
            f"blocks of {size:,.10g} m give {names.format_count(occupied, 'occupied block')}, fewer than the "
            f"{args.k} folds. "
            + (f"Try size {smaller:.10g}, or a lower k." if smaller else "Use a lower k.")
            + ("" if has_crs else " If the coordinates are not metres, give their crs.")
        )
    if occupied > _ALMOST_ALL * len(origin) and size < max(tiling.extent()) / _MOST_ALONG:
        feedback.warn(
            f"Blocks of {size:,.10g} m hold one record each, so these folds are as good as random. The size "
            "is in metres."
        )
    shape, unit = (
        "block" if args.shape == "square" else args.shape,
        "m" if has_crs else "units (no CRS is known)",
    )
    description = f"{names.format_count(occupied, shape)} of {size:,.10g} {unit}"
    if not args.stratify:
        return Folds.partition(description, range(args.k), assign_folds(groups, args.k, args.seed))
    folds = _assign_by_class(groups, make_strata(observed), args.k, args.seed)
    return Folds.partition(f"{description}, balanced by class", range(args.k), folds)


def _assign_by_class(groups: Ints, classes: Ints, k: int, seed: int) -> Ints:
    from scipy.sparse import csr_array

    from toolbox.tools.methods.kernels.balancing_kernel import deal_evenly

    shares = csr_array((1 / np.bincount(classes)[classes], (groups, classes)))
    starts, own = shares.indptr.astype(np.int64), shares.indices.astype(np.int64)
    # Large blocks go first, as small ones can even out what they leave. Chance keeps the seeds apart.
    sizes = np.maximum.reduceat(shares.data, starts[:-1])
    order = np.argsort(-sizes * np.random.default_rng(seed).uniform(0.5, 1, len(sizes)))
    return deal_evenly(order, starts, own, shares.data, k)[groups]


def _choose_size(args: Blocks, origin: Origin, observed: Observed, tiling: Tiling) -> float:
    reach = (
        _estimate_reach(args, origin, observed)
        if args.variogram is None
        else read_first_fit(args.variogram).range
    )
    size = float(f"{reach:.2g}")
    feedback.note(f"Block size: the values are autocorrelated up to about {size:,.10g} m.")
    if tiling.blocks(size).max() + 1 < args.k and (smaller := tiling.choose_size(args.k, size)):
        feedback.warn(
            f"Blocks of that size are fewer than the {args.k} folds, so they are {smaller:,.10g} m. The "
            "scores may be optimistic: compare them with cv.knndm."
        )
        return smaller
    return size


def _estimate_reach(args: Blocks, origin: Origin, observed: Observed) -> float:
    if observed is None:
        raise ToolboxError("size auto needs a target, whose autocorrelation sets it. Give a size in metres.")
    metric = Metric(origin.require_places())
    reach = metric.metres(
        estimate_autocorrelation_range(metric.points(origin.require_places()), observed, args.seed)
    )
    if not reach > 0:
        raise ToolboxError("size auto needs a target that varies over at least 10 locations. Give a size.")
    return reach
