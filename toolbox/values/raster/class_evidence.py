"""Decides whether a layer could hold classes, if its file does not say what it holds."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.values.base import Cells
from toolbox.values.blocks.operations import Block
from toolbox.values.blocks.planning import TILE
from toolbox.values.blocks.streaming import stream
from toolbox.values.raster.maps import Map, group_by_grid

_ENOUGH_CELLS = 2**19
_LAYERS_AT_ONCE = 64
_FEW_CODES = 50
_FEWEST_ON_SCALE = 20
_PATCHY = 0.15  # the share of neighbours that are equal
_GRADUAL = 0.25  # the step between neighbours, as a share of that between any two values
_CLIFFS = 1 / 3  # the share of all steps


def find_possible_codes(layers: Sequence[Map], trusts_scales: bool = False) -> dict[Map, NDArray[Any]]:
    """Find the layers whose values could be codes, each with the distinct values in a sample of it.

    Measurements have fractions, or hardly repeat, or have many values that change gradually or all the time.
    Classes are few, or lie in patches with unrelated numbers on either side of a border. With
    `trusts_scales`, a scale such as whole degrees counts as measurements. That is too weak for averaging.
    """
    found: dict[Map, NDArray[Any] | None] = {}
    for own in group_by_grid([layer for layer in layers if not (layer.holds or layer.categories)]).values():
        for start in range(0, len(own), _LAYERS_AT_ONCE):
            samples = {layer: _Sample(trusts_scales) for layer in own[start : start + _LAYERS_AT_ONCE]}
            _fill(samples)
            found |= {layer: sample.find_codes() for layer, sample in samples.items()}
    return {layer: codes for layer in layers if (codes := found.get(layer)) is not None}


class _Sample:
    """The blocks of one layer that have been seen, as far as they could hold codes."""

    def __init__(self, trusts_scales: bool) -> None:
        self.is_complete = False
        self._trusts_scales = trusts_scales
        self._lines: list[Cells] = []
        """The rows and then the columns of each block."""
        self._count = 0
        self._extremes: set[Any] = set()

    def add(self, cells: Cells) -> None:
        if self.is_complete or not (values := cells.compressed()).size:
            return
        if values.dtype.kind == "f" and (values != np.round(values)).any():
            self._rule_out()
            return
        self._extremes |= {values.min(), values.max()}
        is_varied = len(self._extremes) > 1
        if is_varied or self._count < _ENOUGH_CELLS:
            self._lines += [_join_rows(cells), _join_rows(cells.T)]
        if not self._count and len(np.unique(values)) > _FEW_CODES and self.find_codes() is None:
            self._rule_out()
            return
        self._count += values.size
        self.is_complete = is_varied and self._count >= _ENOUGH_CELLS

    def _rule_out(self) -> None:
        self._lines, self.is_complete = [], True

    def find_codes(self) -> NDArray[Any] | None:
        if not (lines := self._lines):
            return None
        codes, counts = np.unique(
            np.concatenate([rows.compressed() for rows in lines[::2]]), return_counts=True
        )
        if len(codes) < 2 or 2 * len(codes) > counts.sum():
            return None
        are_few = len(codes) <= _FEW_CODES and not (self._trusts_scales and _form_a_scale(codes, lines))
        return codes if are_few or _lie_in_patches(lines, codes[counts.argmax()]) else None


def _fill(samples: dict[Map, _Sample]) -> None:
    """Read blocks from all over one grid. The layers share a pass, as a file may decode all bands at once."""

    def read(block: Block) -> list[tuple[_Sample, Cells]]:
        return [(sample, block.read(layer)) for layer, sample in samples.items() if not sample.is_complete]

    windows = next(iter(samples)).grid.windows(TILE, TILE)
    order = [windows[i] for i in np.random.default_rng(0).permutation(len(windows))]
    # The first block mostly settles it, so no others are read ahead of that.
    for part in filter(None, (order[:1], order[1:])):
        with closing(stream(read, part, "Looking at the layers")) as blocks:
            for _, pieces in blocks:
                for sample, cells in pieces:
                    sample.add(cells)
                if all(sample.is_complete for sample in samples.values()):
                    return


def _join_rows(cells: Cells) -> Cells:
    """Join the rows, with one masked cell for each gap and each row's end, so sparse blocks stay small."""
    values = np.pad(cells.data, ((0, 0), (0, 1))).ravel()
    missing = np.pad(np.ma.getmaskarray(cells), ((0, 0), (0, 1)), constant_values=True).ravel()
    kept = ~(missing & np.roll(missing, 1))
    return np.ma.MaskedArray(values[kept], missing[kept])


def _form_a_scale(values: NDArray[Any], lines: list[Cells]) -> bool:
    """Tell whether the values form a scale, as whole degrees do.

    On a scale, hardly a number is skipped, and nine in ten steps between neighbouring cells are small.
    """
    span = float(values[-1]) - float(values[0])
    if len(values) < max(_FEWEST_ON_SCALE, 0.9 * span):
        return False
    steps = _find_steps([np.ma.asarray(line, np.float64) for line in lines])
    return bool(steps.any() and np.quantile(steps[steps > 0], 0.9) <= span / 8)


def _find_steps(rows: list[Cells]) -> NDArray[Any]:
    return np.abs(np.concatenate([np.ma.diff(cells).compressed() for cells in rows]))


def doubt_whole_layers(layers: Sequence[Map], remedy: str) -> None:
    """Raise an error if a layer could hold classes. This is for tools whose default statistic is a mean."""
    # Two distinct whole numbers in a float layer are too little evidence to stop a run.
    if doubtful := find_possible_classes(layers, fewest_in_floats=3):
        raise ask_what_they_hold(doubtful, remedy)


def find_possible_classes(layers: Sequence[Map], fewest_in_floats: int = 2) -> list[str]:
    """Name the layers that could hold classes, so that their mean could be meaningless.

    A layer of 0 and 1 does not count, because its mean is a share whatever they stand for.
    """
    return [
        layer.name
        for layer, codes in find_possible_codes(layers).items()
        if codes.tolist() != [0, 1] and (layer.dtype.kind != "f" or len(codes) >= fewest_in_floats)
    ]


def ask_what_they_hold(layers: list[str], remedy: str) -> ToolboxError:
    subject = (
        f"the layer {names.quote_names(layers)} holds"
        if len(layers) == 1
        else f"{names.quote_names(layers)} hold"
    )
    return ToolboxError(
        f"{subject} whole numbers that could be codes of classes or measurements, and the result depends on "
        f"which. {remedy}",
        about="categorical",
    )


def _lie_in_patches(lines: list[Cells], commonest: Any) -> bool:
    """Tell whether the values lie in patches. The commonest is left out, as it may be a mere background."""
    rows = [np.ma.masked_equal(line.astype(np.float64), commonest) for line in lines]
    steps = _find_steps(rows)
    if not steps.any():
        return bool(steps.size)
    values = np.unique(np.concatenate([cells.compressed() for cells in rows[::2]]))
    spread = np.subtract(*np.quantile(values, [0.75, 0.25])) / 2
    if np.mean(steps == 0) <= _PATCHY:
        return False
    if np.median(steps[steps > 0]) > _GRADUAL * spread:
        return True
    return _are_map_units(
        [np.ma.MaskedArray(np.searchsorted(values, c.data), c.mask) for c in rows], len(values)
    )


def _are_map_units(rows: list[Cells], count: int) -> bool:
    """Tell whether each of `count` ranks is one flat patch, as map units are.

    Map units that are numbered in spatial order have small steps, as a smooth surface does. But many of their
    steps skip a rank between two flat areas, which those of a smooth surface do not. Also, n patches have at
    most 3n pairs of neighbours, while the values of an enlarged surface recur in many places.
    """
    cliffs, pairs = 0, []
    for ranks in rows:
        steps = np.abs(np.ma.diff(ranks)).filled(-1)
        cliffs += int(np.count_nonzero((steps[1:-1] > 1) & (steps[:-2] == 0) & (steps[2:] == 0)))
        lower = np.minimum(ranks.data[1:], ranks.data[:-1])
        pairs.append((lower * count + steps)[steps > 0])
    borders = np.concatenate(pairs)
    return cliffs > _CLIFFS * len(borders) and len(np.unique(borders)) <= 3 * count
