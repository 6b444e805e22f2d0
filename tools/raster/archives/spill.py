"""Keeps the sums of all blocks on the disk, and gives them back by ranges of HEALPix cells."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

BUCKET_BITS = 12
"""A bucket is the 4,096 cells that share an ancestor six depths up. They lie together on the ground."""


class Spill:
    """Rows of 64-bit integers, of which the first is the id of a cell. Memory holds only where they lie."""

    def __init__(self, path: Path, width: int) -> None:
        self._path, self._width, self._rows = path, width, 0
        self._added = [np.empty((3, 0), np.int64)]
        path.write_bytes(b"")

    def add(self, rows: NDArray[np.int64]) -> None:
        """Append rows that are sorted by their cell."""
        buckets = rows[:, 0] >> BUCKET_BITS
        first = np.flatnonzero(np.diff(buckets, prepend=-1))
        self._added.append(np.array([buckets[first], self._rows + first, np.diff(first, append=len(rows))]))
        self._rows += len(rows)
        with self._path.open("ab") as file:
            file.write(np.ascontiguousarray(rows).data)

    @cached_property
    def _index(self) -> Any:
        """The bucket, the first row and the number of rows of each piece, in the order of the buckets."""
        index = np.concatenate(self._added, axis=1)
        self._added.clear()
        return index[:, np.argsort(index[0], kind="stable")]

    def divide(self, most_rows: int) -> list[tuple[int, int]]:
        """List the first and the last bucket of ranges that have about so many rows, or else one bucket."""
        buckets, _, counts = self._index
        if not len(buckets):
            return []
        first = np.flatnonzero(np.diff(buckets, prepend=-1))
        before = (np.cumsum(counts) - counts)[first]
        ranges = np.split(buckets[first], np.flatnonzero(np.diff(before // most_rows)) + 1)
        return [(int(each[0]), int(each[-1])) for each in ranges]

    def read(self, first: int, last: int) -> NDArray[np.int64]:
        """Read the rows of these buckets, in the order in which they were added."""
        _, starts, counts = self._index[:, slice(*np.searchsorted(self._index[0], [first, last + 1]))]
        order = np.argsort(starts)
        starts, counts = starts[order], counts[order]
        rows, places = np.empty((counts.sum(), self._width), np.int64), np.cumsum(counts) - counts
        # Pieces that follow each other in the file are read at once.
        apart = np.flatnonzero(np.diff(starts - places, prepend=-1))
        with self._path.open("rb") as file:
            for start, piece in zip(starts[apart].tolist(), np.split(rows, places[apart][1:]), strict=False):
                file.seek(start * self._width * rows.itemsize)
                if file.readinto(piece.data) != piece.nbytes:
                    raise OSError(f"{self._path.name} did not read back as it was written")
        return rows

    def remove(self) -> None:
        self._path.unlink()
