"""Cross-validation. Each scheme is also a scikit-learn splitter."""

from toolbox.registry import describe_family
from toolbox.tools.cv.bands import bands
from toolbox.tools.cv.blocks import blocks
from toolbox.tools.cv.clusters import clusters
from toolbox.tools.cv.column import column
from toolbox.tools.cv.distances import distances
from toolbox.tools.cv.groups import groups
from toolbox.tools.cv.healpix import healpix
from toolbox.tools.cv.holdout import holdout
from toolbox.tools.cv.knndm import knndm
from toolbox.tools.cv.leave_one_out import leave_one_out
from toolbox.tools.cv.random import random
from toolbox.tools.cv.spacetime import spacetime
from toolbox.tools.cv.split import split

__all__ = [
    "bands", "blocks", "clusters", "column", "distances", "groups", "healpix", "holdout", "knndm",
    "leave_one_out", "random", "spacetime", "split",
]  # fmt: skip

describe_family("cv", "Cross-validate", step=50, first=[blocks, knndm, groups, random])
