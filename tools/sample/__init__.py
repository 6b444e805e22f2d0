"""Tools that turn maps into records."""

from toolbox.registry import describe_family
from toolbox.tools.sample.background import background
from toolbox.tools.sample.cells import cells
from toolbox.tools.sample.points import points
from toolbox.tools.sample.suggest import suggest
from toolbox.tools.sample.thin import thin

__all__ = ["background", "cells", "points", "suggest", "thin"]

describe_family("sample", "Sample", step=40, first=[points, cells, background])
