"""Saves an archive in the pass that computes its layers, without holding its cells in memory."""

import warnings
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.tools.raster.archives.columns import Columns
from toolbox.tools.raster.archives.depths import DepthGroup
from toolbox.tools.raster.archives.spill import Spill
from toolbox.tools.raster.zone_sums import sum_by_zone
from toolbox.tools.raster.zones import group_by_each_zone_map, map_healpix_cells
from toolbox.values import Block, Map, Stack, Window
from toolbox.values.raster.cf_names import CONVENTIONS, MEMBERS
from toolbox.values.raster.maps import states_of
from toolbox.values.raster.masks import has_value

Encoded = tuple[Sequence[NDArray[np.int64]], int]
"""A block's tables, and how many of its cells have data but no place on the earth."""
_MOST_CLASSES = 1000  # of one layer
_FIGURES_AT_ONCE, _LONGEST_CHUNK, _SHORTEST_CHUNK = 2**21, 2**18, 2**10

# Readers open an archive faster with this metadata, and xarray warns if it is missing.
warnings.filterwarnings("ignore", "Consolidated metadata is currently not part", module=r"zarr\.")


class ArchiveWriter:
    """Each block gives rows for its HEALPix cells: a table of the measured layers, with the id and each area
    and total, and for each layer of classes a table of id, code and area. They are merged at the end."""

    tallies = ()
    cell_bytes = 0

    def __init__(self, stack: Stack, depths: range, path: Path) -> None:
        self.path, self.grid, self.stack, self.depths = path, stack.grid, stack, depths
        self.measured = [layer for layer in stack.layers if not layer.is_categorical]
        classes = [layer for layer in stack.layers if layer.is_categorical]
        self.classes = list(dict.fromkeys([*classes, *states_of(stack.layers)]))
        self.layers = [*self.measured, *self.classes]
        self.zones, self.encoding = map_healpix_cells(self.grid, depths[-1]), repr(depths)
        self._spills: list[Spill] = []
        self._unplaced = 0
        self._codes = {layer: set(layer.categories) for layer in self.classes}

    def __getstate__(self) -> dict[str, Any]:
        """A worker only encodes."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def encode(self, block: Block) -> Encoded:
        has_data = reduce(np.logical_or, (has_value(block, layer) for layer in self.layers))
        if not has_data.any():
            return [], 0
        return self._sum_up(block), int(np.count_nonzero(has_data & ~has_value(block, self.zones)))

    def _sum_up(self, block: Block) -> list[NDArray[np.int64]]:
        if (zones := next(group_by_each_zone_map(block, [self.zones]), None)) is None:
            return []
        found = sum_by_zone(block, self.grid, zones, dict.fromkeys(self.layers, ()))
        sums, classes = found["sums"], found["classes"].values()
        figures = [sums[f"{i}|{name}"] for i in range(len(self.measured)) for name in ("weight", "total")]
        has_data = np.zeros(len(sums["zone"]), bool)
        for area in figures[::2]:
            has_data |= area > 0
        for areas in classes:
            has_data[np.searchsorted(sums["zone"], areas.zones)] = True
        return [
            _pack([sums["zone"]], figures)[has_data],
            *(_pack([areas.zones, areas.codes], areas.figures) for areas in classes),
        ]

    def write(self, window: Window, block: Encoded, has_room: bool) -> None:
        tables, unplaced = block
        self._unplaced += unplaced
        if not self._spills:
            widths = [1 + 2 * len(self.measured), *[3] * len(self.classes)]
            self._spills = [
                Spill(self.path.with_name(f".sums-{i}-{self.path.name}"), width)
                for i, width in enumerate(widths)
            ]
        for spill, rows in zip(self._spills, tables, strict=False):
            spill.add(rows)
        for (layer, codes), rows in zip(self._codes.items(), tables[1:], strict=False):
            codes.update(np.unique(_unpack_codes(rows, layer)).tolist())
            if len(codes) > _MOST_CLASSES:
                raise ToolboxError(
                    f'{self.path.name}: "{layer.name}" has over {_MOST_CLASSES:,} classes, too many for a '
                    "variable each. Merge some with raster.reclassify."
                )

    def widen_if_needed(self) -> bool:
        return False

    def finish(self) -> None:
        import zarr

        codes = {layer: sorted(found) for layer, found in self._codes.items()}
        columns = Columns(self.stack.layers, codes)
        about: dict[str, Any] = {"Conventions": CONVENTIONS, MEMBERS: " ".join(map(str, self.depths))}
        root = zarr.open_group(self.path, mode="w", zarr_format=3, attributes=about)
        at_once = max(_SHORTEST_CHUNK, _FIGURES_AT_ONCE // columns.rows)
        chunk, finest = min(_LONGEST_CHUNK, 1 << (at_once.bit_length() - 1)), None
        for depth in self.depths:
            finest = DepthGroup(root, depth, columns.columns, chunk, coarser=finest)
        assert finest
        ranges = self._spills[0].divide(chunk)
        if self._unplaced:
            feedback.warn(
                f"{self.path.name} leaves out {names.format_count(self._unplaced, 'cell')} with data, whose "
                "centre is not on the earth. Check the crs, unless these lie on the rim of a world map."
            )
        elif not ranges:
            feedback.warn(f"{self.path.name} has no cells, as no layer has a value.")
        for buckets in feedback.track_progress(ranges, "Writing the archive", len(ranges)):
            feedback.check_cancelled()
            finest.add(*self._merge(buckets, columns, codes), is_last=False)
        finest.add(np.empty(0, np.int64), np.empty((columns.rows, 0)), is_last=True)
        for spill in self._spills:
            spill.remove()
        zarr.consolidate_metadata(self.path)

    def _merge(
        self, buckets: tuple[int, int], columns: Columns, codes: dict[Map, list[int]]
    ) -> tuple[NDArray[np.int64], Floats]:
        """Add up what the blocks found for the cells of some buckets."""
        measured, *classes = (spill.read(*buckets) for spill in self._spills)
        ids, at = np.unique(measured[:, 0], return_inverse=True)
        sums = np.zeros((columns.rows, len(ids)))
        for row, figures in enumerate(measured.view(np.float64).T[1:]):
            sums[row] = np.bincount(at, figures, len(ids))
        for layer, rows in zip(self.classes, classes, strict=True):
            found = _unpack_codes(rows, layer)
            own = np.array(columns.class_rows[layer], np.intp)[
                np.searchsorted(np.array(codes[layer], found.dtype), found)
            ]
            at, areas = np.searchsorted(ids, rows[:, 0]), rows.view(np.float64)[:, 2]
            np.add.at(sums.ravel(), own * len(ids) + at, areas)
            if layer in columns.area_rows:
                sums[columns.area_rows[layer]] = np.bincount(at, areas, len(ids))
        return ids, sums


def _pack(whole: Sequence[Any], figures: Sequence[Floats]) -> NDArray[np.int64]:
    """Make rows of whole numbers and of the bits of floats."""
    bits = (np.asarray(each, np.float64).view(np.int64) for each in figures)
    return np.column_stack([*(each.astype(np.int64, copy=False) for each in whole), *bits])


def _unpack_codes(rows: NDArray[np.int64], layer: Map) -> NDArray[Any]:
    return rows[:, 1].view(np.uint64) if layer.dtype == np.uint64 else rows[:, 1]
