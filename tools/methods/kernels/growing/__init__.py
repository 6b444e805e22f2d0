"""The kernel that grows a tree of a forest. `tree.grow_tree` is its entry."""

import numpy as np

RESOLUTION = np.float32(1e-7)
"""A forest never splits values that are closer than this."""
