"""netCDF, in its classic form and on HDF5. It is only read."""

from pathlib import Path

from toolbox.errors import ToolboxError
from toolbox.io.formats import NETCDF
from toolbox.io.raster.cf.file import make_layers, open_tree
from toolbox.io.raster.formats import RasterHandler
from toolbox.io.raster.gdal.file import DAMAGED
from toolbox.io.raster.options import StackOptions
from toolbox.values import Map

_CLASSIC, _HDF = b"CDF", b"\x89HDF"
_ENGINE = {"engine": "netcdf4"}


class NetCdf(RasterHandler):
    def accepts(self, path: Path) -> bool:
        """Other formats build on HDF5 too, so such a file must have netCDF's ending, or GMT's."""
        start = _read_start(path)
        return start.startswith(_CLASSIC) or (start == _HDF and path.suffix.lower() in (*NETCDF, ".grd"))

    def read(self, path: Path, options: StackOptions) -> list[Map]:
        with open_tree(path, _ENGINE) as tree:
            # The netCDF library would read the missing end of a classic file as zeros.
            size = sum(each.nbytes for each in tree.variables.values() if each.dtype.kind in "iuf")
            if _read_start(path).startswith(_CLASSIC) and path.stat().st_size < size:
                raise ToolboxError(DAMAGED)
            return make_layers(tree, path, _ENGINE, options)


def _read_start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(_HDF))
