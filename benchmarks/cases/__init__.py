"""For each tool, a graph and the plain script that does the same, both from file to file."""

from cases import folds, models, rasters, statistics, tables
from cases.common import CASES

__all__ = ["CASES", "folds", "models", "rasters", "statistics", "tables"]
