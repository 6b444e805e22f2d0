"""Tools that bring rasters onto one grid and derive predictors from them."""

from toolbox.registry import describe_family
from toolbox.tools.raster.align import align
from toolbox.tools.raster.calc import calc
from toolbox.tools.raster.clip import clip
from toolbox.tools.raster.distance import distance
from toolbox.tools.raster.focal import focal
from toolbox.tools.raster.healpix import healpix
from toolbox.tools.raster.mosaic import mosaic
from toolbox.tools.raster.rasterize import rasterize
from toolbox.tools.raster.reclassify import reclassify
from toolbox.tools.raster.terrain import terrain
from toolbox.tools.raster.zonal import zonal

__all__ = [
    "align",
    "calc",
    "clip",
    "distance",
    "focal",
    "healpix",
    "mosaic",
    "rasterize",
    "reclassify",
    "terrain",
    "zonal",
]

describe_family("raster", "Prepare rasters", step=10, first=[align])
