"""The random draws within a tree, which follow scikit-learn's step by step."""

import numpy as np

from toolbox.tools.methods.kernels.growing.memory import Scratch, step

LARGEST_DRAW = 2**31 - 1


@step
def draw_below(scratch: Scratch, end: int) -> int:
    return int(np.int64(np.uint32(_draw(scratch)) % np.uint32(end)))


@step
def draw_between(scratch: Scratch, low: float, high: float) -> float:
    return float((high - low) * _draw(scratch) / LARGEST_DRAW + low)


@step
def _draw(scratch: Scratch) -> int:
    """Take a step of Marsaglia's xorshift generator on 32 bits."""
    state = max(np.int64(scratch.random[0]), np.int64(1))
    state ^= state << 13 & 0xFFFFFFFF
    state ^= state >> 17
    state ^= state << 5 & 0xFFFFFFFF
    scratch.random[0] = state
    return int(state & LARGEST_DRAW)
