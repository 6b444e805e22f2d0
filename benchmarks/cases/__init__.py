"""For each tool, a graph and the plain script that does the same, both from file to file."""

from cases import assessment, folds, models, rasters, species, statistics, tables
from cases.common import CASES

__all__ = ["CASES", "assessment", "folds", "models", "rasters", "species", "statistics", "tables"]
