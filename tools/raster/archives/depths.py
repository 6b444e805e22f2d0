"""Writes each depth of an archive as a group in the Zarr convention `dggs`, and sums it up for the next."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats
from toolbox.tools.raster.archives.columns import CELL_IDS, DIMENSION, MAPPING, Column
from toolbox.values.raster.cf_names import CONVENTIONS, MEMBERS

_CONVENTION = {
    "uuid": "7b255807-140c-42ca-97f6-7a1cfecdbc38",
    "name": "dggs",
    "description": "Discrete Global Grid Systems convention for zarr",
    "schema_url": "https://raw.githubusercontent.com/zarr-conventions/dggs/refs/tags/v1/schema.json",
    "spec_url": "https://github.com/zarr-conventions/dggs/blob/v1/README.md",
}
_AXIS, _FLATTENING = 6_378_137.0, 298.257223563
_COMPRESSOR = {"name": "blosc", "configuration": {"cname": "zstd", "clevel": 1, "shuffle": "shuffle"}}


class DepthGroup:
    """Takes cells in ascending order, and holds no more than a chunk of them."""

    def __init__(
        self, root: Any, depth: int, columns: Sequence[Column], chunk: int, coarser: "DepthGroup | None"
    ) -> None:
        self._group = _create_group(root, depth, columns)
        self._columns, self._chunk, self._coarser = columns, chunk, coarser
        self._waiting: list[tuple[NDArray[np.int64], Floats]] = []
        self._arrays: list[Any] = []
        self._unsummed: list[tuple[NDArray[np.int64], Floats]] = []

    def add(self, ids: NDArray[np.int64], sums: Floats, is_last: bool) -> None:
        """Take cells and their (figure, cell) sums."""
        self._waiting.append((ids, sums))
        if is_last or sum(len(each) for each, _ in self._waiting) >= self._chunk:
            ids, sums = _join(self._waiting)
            count = len(ids) if is_last else len(ids) - len(ids) % self._chunk
            self._waiting = [(ids[count:].copy(), sums[:, count:].copy())]
            self._write(ids[:count], sums[:, :count])
            self._pass_on(ids[:count], sums[:, :count], is_last)

    def _pass_on(self, ids: NDArray[np.int64], sums: Floats, is_last: bool) -> None:
        """The last parent may have more children to come, so they wait."""
        if self._coarser is None:
            return
        ids, sums = _join([*self._unsummed, (ids, sums)])
        first = np.flatnonzero(np.diff(ids >> 2, prepend=-1))
        first, end = (first, len(ids)) if is_last else (first[:-1], first[-1])
        self._unsummed = [(ids[end:].copy(), sums[:, end:].copy())]
        self._coarser.add(ids[first] >> 2, np.add.reduceat(sums[:, :end], first, axis=1), is_last)

    def _write(self, ids: NDArray[np.int64], sums: Floats) -> None:
        if not self._arrays:
            self._arrays = list(self._create_arrays(len(ids)))
            for array, values in zip(self._arrays, self._list_values(ids, sums), strict=True):
                array[:] = values
        elif len(ids):
            for array, values in zip(self._arrays, self._list_values(ids, sums), strict=True):
                array.append(values)

    def _list_values(self, ids: NDArray[np.int64], sums: Floats) -> Iterator[NDArray[Any]]:
        yield ids.view(np.uint64)
        for column in self._columns:
            if column.divisor is None:
                yield sums[column.row]
            else:
                area = sums[column.divisor]
                yield np.divide(sums[column.row], area, out=np.full(len(ids), np.nan), where=area > 0)

    def _create_arrays(self, cells: int) -> Iterator[Any]:
        shared = {
            "shape": (cells,),
            "chunks": (max(1, min(cells, self._chunk)),),
            "dimension_names": [DIMENSION],
            "compressors": _COMPRESSOR,
            "config": {"write_empty_chunks": True},
        }
        about = {"standard_name": "healpix_index", "long_name": "HEALPix cell", "units": "1"}
        yield self._group.create_array(CELL_IDS, dtype="uint64", attributes=about, **shared)
        for name, attributes, _, _ in self._columns:
            yield self._group.create_array(
                name, dtype="float64", fill_value=np.nan, attributes=attributes, **shared
            )


def _join(pieces: Sequence[tuple[NDArray[np.int64], Floats]]) -> tuple[NDArray[np.int64], Floats]:
    ids, sums = zip(*pieces, strict=True)
    return np.concatenate(ids), np.concatenate(sums, axis=1)


def _create_group(root: Any, depth: int, columns: Sequence[Column]) -> Any:
    scheme = {"refinement_level": depth, "indexing_scheme": "nested"}
    # The convention has since renamed this key to semi_major_axis, which xdggs 0.6 refuses.
    ellipsoid = {"name": "WGS84", "semimajor_axis": _AXIS, "inverse_flattening": _FLATTENING}
    cells = {"spatial_dimension": DIMENSION, "coordinate": CELL_IDS, "compression": "none"}
    dggs = {"name": "healpix", **scheme, "ellipsoid": ellipsoid, **cells}
    attributes = {"Conventions": CONVENTIONS, "zarr_conventions": [_CONVENTION], "dggs": dggs}
    members = " ".join([CELL_IDS, MAPPING, *(column.name for column in columns)])
    group = root.create_group(str(depth), attributes=attributes | {MEMBERS: members})
    mapping = {
        "grid_mapping_name": "healpix",
        **scheme,
        "semi_major_axis": _AXIS,
        "inverse_flattening": _FLATTENING,
    }
    group.create_array(MAPPING, shape=(), dtype="int8", attributes=mapping)
    return group
