"""The rasters that GDAL reads and that need no code of their own, such as ASCII grids and VRTs."""

from pathlib import Path

from toolbox.io.raster.formats import RasterHandler
from toolbox.io.raster.gdal.layers import open_with_gdal
from toolbox.io.raster.options import StackOptions
from toolbox.io.raster.sidecars import Sidecars
from toolbox.values import Map


class Gdal(RasterHandler):
    def read(self, path: Path, options: StackOptions) -> list[Map]:
        return open_with_gdal(Sidecars(path), options)[0]
