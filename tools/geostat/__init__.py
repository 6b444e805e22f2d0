"""Variograms, and interpolation, also on top of a trend: the baselines that a model should beat."""

from toolbox.registry import describe_family
from toolbox.tools.geostat.interpolate import interpolate
from toolbox.tools.geostat.variogram import variogram

__all__ = ["interpolate", "variogram"]

describe_family("geostat", "Interpolate", step=70)
