"""netCDF, in its classic form and on HDF5. It is written on HDF5."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from toolbox.errors import ToolboxError
from toolbox.io.formats import NETCDF
from toolbox.io.raster.cf.file import make_layers, open_tree
from toolbox.io.raster.cf.layout import Layout
from toolbox.io.raster.cf.writing import CfWriter, Container, Piece, StoredVariable
from toolbox.io.raster.formats import RasterHandler
from toolbox.io.raster.gdal.file import DAMAGED, opening
from toolbox.io.raster.geotiff.cell_types import DType
from toolbox.io.raster.options import StackOptions
from toolbox.values import Map, Stack
from toolbox.values.blocks.writers import BlockWriter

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

    def make_writer(self, raster: Map | Stack, path: Path, dtype: DType | None, is_cog: bool) -> BlockWriter:
        return CfWriter(raster, _File(path), dtype)


class _File(Container):
    def create(self, layout: Layout, variables: Sequence[StoredVariable]) -> None:
        with self._open("w") as file:
            file.setncatts(layout.attributes)
            for name, size in layout.sizes.items():
                file.createDimension(name, size)
            for name, (dimensions, values, attributes) in layout.coordinates.items():
                made = file.createVariable(name, values.dtype, dimensions, fill_value=False)
                made.setncatts(attributes)
                made[...] = values
            for each in variables:
                file.createVariable(
                    each.variable.name, each.type.dtype, each.variable.dimensions, chunksizes=each.chunks,
                    compression="zlib", complevel=1, fill_value=each.nodata,
                ).setncatts(each.attributes)  # fmt: skip

    def put(self, pieces: Iterable[Piece]) -> None:
        pieces = iter(pieces)
        if (first := next(pieces, None)) is None:
            return
        with self._open("a") as file:
            for name, index, cells in chain([first], pieces):
                variable = file.variables[name]
                variable.set_auto_maskandscale(False)
                variable.set_var_chunk_cache(1)  # No chunk is written twice.
                variable[index] = cells

    def finish(self, attributes: Mapping[str, str]) -> None:
        with self._open("a") as file:
            file.setncatts(attributes)

    @contextmanager
    def _open(self, mode: Any) -> Iterator[Any]:
        """Only one thread may be in the netCDF library. A user's lazy array enters it under xarray's lock."""
        import netCDF4
        from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

        try:
            with opening, NETCDF4_PYTHON_LOCK, netCDF4.Dataset(self.path, mode) as file:
                yield file
        except RuntimeError as error:  # The library reports a full disk so.
            raise OSError(error) from None


def _read_start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(_HDF))
