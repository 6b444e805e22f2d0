"""GeoTIFF, the one format that is read from a URL too. A prediction's support layer lies beside it."""

from pathlib import Path

from toolbox.base.paths import Url
from toolbox.io.formats import GEOTIFF
from toolbox.io.raster.companions import attach_support
from toolbox.io.raster.formats import RasterHandler
from toolbox.io.raster.gdal.layers import open_with_gdal
from toolbox.io.raster.geotiff.cell_types import DType
from toolbox.io.raster.geotiff.writing import GeoTiff
from toolbox.io.raster.options import StackOptions
from toolbox.io.raster.sidecars import Sidecars
from toolbox.values import Map, Stack
from toolbox.values.blocks.writers import BlockWriter


class GeoTiffFile(RasterHandler):
    def read(self, path: Path | Url, options: StackOptions) -> list[Map]:
        beside = Sidecars(path, are_wanted=not options.sidecars)
        layers, tags = open_with_gdal(beside, options)
        is_named_so = isinstance(path, Path) or path.path.suffix.lower() in GEOTIFF
        may_have_support = bool(layers) and is_named_so and not options.support
        return attach_support(layers, beside, tags) if may_have_support else layers

    def make_writer(self, raster: Map | Stack, path: Path, dtype: DType | None, is_cog: bool) -> BlockWriter:
        return GeoTiff(raster, path, dtype, is_cog)
