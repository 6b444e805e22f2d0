"""Decides whether a layer could hold classes, if its file does not say what it holds."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.values.base import Cells
from toolbox.values.blocks.planning import TILE
from toolbox.values.blocks.streaming import stream
from toolbox.values.raster.maps import Map

_ENOUGH_CELLS = 2**19
_FEW_CODES = 50
_FEWEST_ON_SCALE = 20
_PATCHY = 0.15  # the share of neighbours that are equal
_GRADUAL = 0.25  # the step between neighbours, as a share of that between any two values
_CLIFFS = 1 / 3  # the share of all steps


def find_possible_codes(layer: Map, trusts_scales: bool = False) -> NDArray[Any] | None:
    """Return the distinct values in a sample of the layer if they could be codes, and otherwise None.

    Measurements have fractions, or hardly repeat, or have many values that change gradually or all the time.
    Classes are few, or lie in patches with unrelated numbers on either side of a border. With
    `trusts_scales`, a scale such as whole degrees counts as measurements. That is too weak for averaging.
    """
    if layer.holds or layer.categories:
        return None
    pieces: list[Cells] = []
    for cells in _sample(layer):
        if cells.dtype.kind == "f" and (cells.compressed() != np.round(cells.compressed())).any():
            return None
        pieces.append(cells)
        if (
            len(pieces) == 1
            and len(np.unique(cells.compressed())) > _FEW_CODES
            and _find_codes(pieces, trusts_scales) is None
        ):
            return None
    return _find_codes(pieces, trusts_scales) if pieces else None


def _find_codes(pieces: list[Cells], trusts_scales: bool) -> NDArray[Any] | None:
    codes, counts = np.unique(np.concatenate([cells.compressed() for cells in pieces]), return_counts=True)
    if len(codes) < 2 or 2 * len(codes) > counts.sum():
        return None
    are_few = len(codes) <= _FEW_CODES and not (trusts_scales and _form_a_scale(codes, pieces))
    return codes if are_few or _lie_in_patches(pieces, codes[counts.argmax()]) else None


def _form_a_scale(values: NDArray[Any], pieces: list[Cells]) -> bool:
    """Tell whether the values form a scale, as whole degrees do.

    On a scale, hardly a number is skipped, and nine in ten steps between neighbouring cells are small.
    """
    span = float(values[-1]) - float(values[0])
    if len(values) < max(_FEWEST_ON_SCALE, 0.9 * span):
        return False
    steps = _find_steps([np.ma.asarray(side, np.float64) for cells in pieces for side in (cells, cells.T)])
    return bool(steps.any() and np.quantile(steps[steps > 0], 0.9) <= span / 8)


def _find_steps(rows: list[Cells]) -> NDArray[Any]:
    return np.abs(np.concatenate([np.ma.diff(cells).compressed() for cells in rows]))


def doubt_whole_layers(layers: Sequence[Map], remedy: str) -> None:
    """Raise an error if a layer could hold classes. This is for tools whose default statistic is a mean."""
    # Two distinct whole numbers in a float layer are too little evidence to stop a run.
    fewest = {layer: 3 if layer.dtype.kind == "f" else 2 for layer in layers}
    if doubtful := [layer.name for layer in layers if could_be_several_classes(layer, fewest[layer])]:
        raise ask_what_they_hold(doubtful, remedy)


def could_be_several_classes(layer: Map, fewest: int = 2) -> bool:
    """Tell whether the layer could hold classes, so that its mean could be meaningless.

    A layer of 0 and 1 does not count, because its mean is a share whatever they stand for.
    """
    codes = find_possible_codes(layer)
    return codes is not None and len(codes) >= fewest and codes.tolist() != [0, 1]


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


def _sample(layer: Map) -> Iterator[Cells]:
    """Yield blocks from all over the layer, until they hold enough cells and more than one value."""
    windows = layer.grid.windows(TILE, TILE)
    order = [windows[i] for i in np.random.default_rng(0).permutation(len(windows))]
    count, extremes = 0, set()
    # The first block mostly settles it, so no others are read ahead of that.
    for part in filter(None, (order[:1], order[1:])):
        with closing(stream(lambda block: block.read(layer), part, "Looking at a layer")) as blocks:
            for _, cells in blocks:
                if (values := cells.compressed()).size:
                    yield cells
                    count += values.size
                    extremes |= {values.min(), values.max()}
                if count >= _ENOUGH_CELLS and len(extremes) > 1:
                    return


def _lie_in_patches(pieces: list[Cells], commonest: Any) -> bool:
    """Tell whether the values lie in patches. The commonest is left out, as it may be a mere background."""
    rows = [np.ma.masked_equal(side.astype(np.float64), commonest) for p in pieces for side in (p, p.T)]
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
        cliffs += int(np.count_nonzero((steps[:, 1:-1] > 1) & (steps[:, :-2] == 0) & (steps[:, 2:] == 0)))
        lower = np.minimum(ranks.data[:, 1:], ranks.data[:, :-1])
        pairs.append((lower * count + steps)[steps > 0])
    borders = np.concatenate(pairs)
    return cliffs > _CLIFFS * len(borders) and len(np.unique(borders)) <= 3 * count
