"""A cheap check of the support, for cells that are read without it."""

import numpy as np
from numpy.typing import NDArray

from toolbox.values.blocks.operations import Block, Layer, find_cell_sources
from toolbox.values.blocks.passes import Pass
from toolbox.values.blocks.streaming import stream
from toolbox.values.grid import Window
from toolbox.values.raster.support import OUTSIDE, warn_if_mostly_outside

_PATCHES, _PATCH = 32, 16


class Glance:
    """Looks at the states in a few patches, and warns if they are mostly outside."""

    def __init__(self, states: Layer) -> None:
        self._states, self._sources = states, find_cell_sources([states])
        self._found: list[NDArray[np.uint8]] = []
        height, width = states.grid.shape
        self._patches = (
            states.grid.windows(_PATCH, _PATCH)
            if height * width <= _PATCHES * _PATCH**2
            else [
                Window(int(top), int(left), min(_PATCH, height), min(_PATCH, width))
                for top, left in np.random.default_rng(0).random((_PATCHES, 2))
                * np.maximum([height - _PATCH, width - _PATCH], 0)
            ]
        )

    def look_into(self, block: Block) -> None:
        """Look at the patches in a block that has done its other work, so that no file is decoded again."""
        parts = [part for patch in self._patches if (part := _find_overlap(patch, block.window))]
        if not parts:
            return
        if not all(map(block.has_read, self._sources)):
            self._found += [block.at(part).read(self._states).compressed() for part in parts]
            return
        everywhere = np.arange(block.window.height * block.window.width).reshape(block.window.shape)
        cells = np.concatenate([everywhere[block.window.slices_of(part)].ravel() for part in parts])[None]
        picked = Block(Window(0, 0, *cells.shape), Pass())
        for source in self._sources:
            whole = block.read(source)
            picked.put(
                source, np.ma.MaskedArray(whole.data.take(cells), np.ma.getmaskarray(whole).take(cells))
            )
        self._found.append(picked.read(self._states).compressed())

    def look_alone(self) -> None:
        """Look at the patches in a pass of their own."""
        found = stream(lambda block: block.read(self._states).compressed(), self._patches, "Checking support")
        self._found += [states for _, states in found]

    def warn(self) -> None:
        if (found := np.concatenate(self._found)).size:
            warn_if_mostly_outside(float(np.mean(found == OUTSIDE)), "Support of a sample of cells")


def _find_overlap(one: Window, other: Window) -> Window | None:
    top, left = max(one.top, other.top), max(one.left, other.left)
    height = min(one.top + one.height, other.top + other.height) - top
    width = min(one.left + one.width, other.left + other.width) - left
    return Window(top, left, height, width) if height > 0 and width > 0 else None
