"""Opens raster files as lazy maps."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.errors import RasterioError

from toolbox.errors import ToolboxError, located
from toolbox.io.links import check_raster
from toolbox.io.raster import remote
from toolbox.io.raster.gdal_file import DAMAGED, RasterFile, open_dataset
from toolbox.io.raster.legends import SIDECAR, read_categories
from toolbox.paths import TABLE_ENDINGS, Url
from toolbox.values import Map
from toolbox.values.gaps import NoData

RASTER_ENDINGS = {".tif", ".tiff", ".asc", ".img", ".vrt", ".nc", ".bil", ".dat", ".grd", ".sdat",
               ".rst", ".jp2", ".flt"}  # fmt: skip


def open_rasters(path: Path, nodata: NoData) -> list[Map]:
    """The layers of a file, or of the raster files in a folder."""
    if not path.is_dir():
        return _open_file(path, nodata)
    files = [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in RASTER_ENDINGS and not file.name.startswith(".")
    ]
    if not files:
        raise ToolboxError("this folder holds no raster files, such as .tif or .asc.")
    layers = []
    for file in files:
        with located(file.name):
            found = _open_file(file, nodata)
        layers += [replace(found[0], name=file.stem)] if len(found) == 1 else found
    return layers


def open_remote(url: Url, nodata: NoData) -> list[Map]:
    with located(str(url)):
        remote.check_geotiff(url)
        try:
            with open_dataset(remote.PREFIX + url.address, driver="GTiff") as dataset:
                return _bands(dataset, url, url.path.stem, nodata)
        except RasterioError:
            raise ToolboxError(DAMAGED) from None


def _open_file(path: Path, nodata: NoData) -> list[Map]:
    check_raster(path)
    try:
        with open_dataset(path.resolve()) as dataset:
            if dataset.count:
                return _bands(dataset, path, path.stem, nodata)
            variables = dataset.subdatasets
        layers = []
        for address in variables:
            with open_dataset(address) as dataset:
                name = address.rpartition(":")[2].strip("/")
                if not name.endswith(("_bnds", "_bounds")):
                    layers += _bands(dataset, path, name, nodata, prefix=f"{name}_")
    except RasterioError as error:
        if path.suffix.lower() in TABLE_ENDINGS:
            raise ToolboxError(
                "it holds a table or shapes, and a map is needed here. Use an input that takes a table, or "
                "make a map of it with raster.rasterize."
            ) from None
        raise ToolboxError(f"it is no raster that GDAL reads, or {DAMAGED} ({error})") from None
    if not layers:
        raise ToolboxError("it holds no raster layer.")
    return layers


def _bands(dataset: Any, path: Path | Url, name: str, nodata: NoData, prefix: str = "") -> list[Map]:
    for band, stored in zip(dataset.indexes, dataset.dtypes, strict=True):
        if stored.startswith("complex"):  # first, as numpy does not know all these types
            raise ToolboxError(f"band {band} holds complex numbers. Export their amplitude.")
    source, layers = RasterFile(dataset, path, nodata), []
    _refuse_short_envi(dataset, source.cell_bytes)
    sidecar = Path(dataset.name + SIDECAR)
    if isinstance(path, Url):
        categories = read_categories(remote.sidecar(path, SIDECAR), path.path.name + SIDECAR)
    else:
        categories = read_categories(sidecar.read_bytes() if sidecar.is_file() else None, sidecar.name)
    for i, band in enumerate(dataset.indexes):
        if dataset.colorinterp[i] == ColorInterp.alpha and not dataset.descriptions[i]:
            continue
        described = (dataset.descriptions[i] or "").strip()
        alone = dataset.tags(band).get("NETCDF_VARNAME", name)
        label = described or (alone if dataset.count == 1 else f"{prefix}{band}")
        dtype, declared = source.scalings[i].dtype(dataset.dtypes[i]), source.declared[i]
        is_code = dtype.kind in "iu" and declared is not None and np.isfinite(declared)
        fill = int(declared) if is_code else None
        units = dataset.units[i] or None
        layers.append(Map(source, band, label, dtype, fill, categories.get(band, {}), units))
    return layers


def _refuse_short_envi(dataset: Any, cell_bytes: int) -> None:
    """GDAL would read the missing end as zeros."""
    size = dataset.height * dataset.width * cell_bytes
    is_raw = dataset.driver == "ENVI" and dataset.tags(ns="ENVI").get("file_compression") != "1"
    if is_raw and Path(dataset.name).stat().st_size < size:
        raise ToolboxError(DAMAGED)
