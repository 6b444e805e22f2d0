"""The lowest, highest and mean value of a layer, gathered block by block."""

import math
from typing import Any, NamedTuple

import numpy as np

from toolbox.values.blocks.operations import Block, Layer
from toolbox.values.blocks.streaming import Tally


class Summary(NamedTuple):
    min: float
    max: float
    mean: float


def summarise(layer: Layer) -> Summary:
    """Find the lowest, highest and mean value of the cells that have one. If none has, each is NaN."""

    def summarise_block(block: Block) -> tuple[Any, ...]:
        known = block.read(layer).compressed()
        if not known.size:
            return ()
        return known.min().item(), known.max().item(), float(known.sum(dtype=np.float64)), known.size

    def join(parts: list[tuple[Any, ...]]) -> Summary:
        if not any(parts):
            return Summary(math.nan, math.nan, math.nan)
        lows, highs, sums, counts = zip(*filter(None, parts), strict=True)
        return Summary(min(lows), max(highs), math.fsum(sums) / sum(counts))

    return Tally([layer], summarise_block, join).get()
