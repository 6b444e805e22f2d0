"""Cross-validation schemes. Each is also a scikit-learn splitter."""

from toolbox.tools.cv.blocks import blocks
from toolbox.tools.cv.column import column

__all__ = ["blocks", "column"]
