import heapq
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from toolbox import names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Outline, tool
from toolbox.tools.cv.folds import Folds, Ints
from toolbox.tools.cv.scheme import Origin, Scheme

_BLOCKS_ALONG = 10  # the longer side of the records' extent, when no size is given


class Blocks(Args):
    size: Annotated[float, Field(gt=0)]
    """The side of a block, in metres on the ground."""
    k: Annotated[int, Field(ge=2)] = 5
    """The number of folds."""
    seed: Annotated[int, Field(ge=0)] = 1
    """For the order in which blocks are dealt to the folds."""


class _Tiling:
    """Squares from the CRS's origin. Where its units are not true lengths, squares in rings."""

    def __init__(self, origin: Origin) -> None:
        from toolbox.values.ground import Ground

        if origin.places is None:
            raise ToolboxError(
                "cv.blocks needs the locations of the records, and this table has none. Read it "
                "with x, y and crs, or pass a GeoDataFrame."
            )
        x, y = origin.places.xy
        self.has_crs = origin.places.crs is not None
        self.ground = None
        if self.has_crs:
            ground = Ground(origin.places.crs)
            some = slice(None, None, 1 + len(x) // 1000)
            if ground.keeps_lengths(x[some], y[some]):
                x, y = x * ground.unit, y * ground.unit
            else:
                self.ground = ground
                x, y = ground.longitude_and_north(x, y)
        if (lost := origin.rows[~np.isfinite(x + y)]).size:
            raise ToolboxError(
                f"cv.blocks finds no usable location for {names.counted(len(lost), 'record')} "
                f"(rows {names.listed(lost, 5)}, counted from 0). Correct or remove them."
            )
        self.x, self.y = x, y

    def blocks(self, size: float) -> Ints:
        """Each record's block, numbered from 0."""
        row = np.floor(self.y / size)
        east = self.x * self.ground.parallel_radius((row + 0.5) * size) if self.ground else self.x
        return np.unique(row + 1j * np.floor(east / size), return_inverse=True)[1]

    def size_for(self, count: int) -> float | None:
        """A round size that gives at least `count` occupied blocks."""
        stretch = self.ground.parallel_radius(self.y).mean() if self.ground else 1
        extent = max(np.ptp(self.x) * stretch, np.ptp(self.y))
        sizes = (float(f"{extent / _BLOCKS_ALONG / 2**i:.2g}") for i in range(30 if extent else 0))
        return next((size for size in sizes if self.blocks(size).max() + 1 >= count), None)


class ByBlocks(Scheme):
    def __init__(self, size: float | None, k: int, seed: int) -> None:
        self.size, self.k, self.seed = size, k, seed

    def divide(self, origin: Origin, observed: NDArray[Any] | None) -> Folds:
        tiling = _Tiling(origin)
        size = self.size or tiling.size_for(self.k) or 1.0
        blocks = tiling.blocks(size)
        sizes = np.bincount(blocks)
        if len(sizes) < self.k:
            smaller = tiling.size_for(self.k)
            raise ToolboxError(
                f"blocks of {size:g} m give {names.counted(len(sizes), 'occupied block')}, fewer "
                f"than the {self.k} folds. "
                + (f"Try size {smaller:g}, or a lower k." if smaller else "Use a lower k.")
                + ("" if tiling.has_crs else " If the coordinates are not metres, give their crs.")
            )
        unit = "m" if tiling.has_crs else "units (no CRS is known)"
        description = f"{names.counted(len(sizes), 'block')} of {size:,.10g} {unit}"
        return Folds.partition(description, range(self.k), self._dealt(sizes)[blocks])

    def _dealt(self, sizes: Ints) -> Ints:
        """Each block in a random order goes to the fold with the fewest records so far."""
        lightest = [(0, fold) for fold in range(self.k)]
        folds = np.empty(len(sizes), np.int64)
        for block in np.random.default_rng(self.seed).permutation(len(sizes)):
            records, folds[block] = lightest[0]
            heapq.heapreplace(lightest, (records + int(sizes[block]), lightest[0][1]))
        return folds

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.k

    def __repr__(self) -> str:
        return f"cv.blocks(size={self.size}, k={self.k}, seed={self.seed})"


@tool("cv.blocks", Blocks, foresee=lambda _: {"cv": Outline(())})
def blocks(args: Blocks) -> Scheme:
    """Folds of square blocks, so that near records are held out together."""
    return ByBlocks(args.size, args.k, args.seed)
