"""Opens raster files as lazy maps."""

import warnings
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from toolbox.errors import ToolboxError, located
from toolbox.io import remote
from toolbox.io.legends import SIDECAR, read_categories
from toolbox.io.links import check_raster
from toolbox.paths import Url
from toolbox.values import Block, Grid, Map, Operation
from toolbox.values.arrays import Scaling
from toolbox.values.blocks import Cells
from toolbox.values.gaps import NoData, gaps

RASTER_ENDINGS = {".tif", ".tiff", ".asc", ".img", ".vrt", ".nc", ".bil", ".dat", ".grd", ".sdat",
               ".rst", ".jp2", ".flt"}  # fmt: skip
_DAMAGED = "the file is damaged or truncated. Copy or export it again."
_MOST_AT_ONCE = 2**25  # values
_EXACT = "int8", "int16", "int32"
_opening = Lock()  # warning filters belong to the whole process


def open_dataset(address: str | Path, mode: str = "r", **profile: Any) -> Any:
    settings = (
        rasterio.Env(**remote.GDAL_SETTINGS) if str(address).startswith(remote.PREFIX) else nullcontext()
    )
    with _opening, warnings.catch_warnings(), settings:
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        return rasterio.open(address, mode, **profile)


class RasterFile(Operation):
    """The bands of one GDAL data set, north up and in real units."""

    def __init__(self, dataset: Any, path: Path | Url, nodata: NoData) -> None:
        self.address, self.path, self.nodata = dataset.name, path, nodata
        self.stored = Grid(dataset.height, dataset.width, dataset.transform, dataset.crs or None)
        self.grid = self.stored.north_up()
        self.files = [] if isinstance(path, Url) else [Path(file) for file in dataset.files]
        # Such a file decodes all its bands at once, whichever is asked for.
        self.is_interleaved = dataset.interleaving == Interleaving.pixel and len(set(dataset.dtypes)) == 1
        self._used: set[int] = set()
        self.stored_width = dataset.block_shapes[0][1]
        self.count, self.declared = dataset.count, dataset.nodatavals
        self.scalings = list(map(Scaling, dataset.scales, dataset.offsets))
        # Asking GDAL for a mask reads the band a second time, and NaN and whole numbers need no asking.
        self.needs_mask = [
            flags != [MaskFlags.all_valid]
            and not (flags == [MaskFlags.nodata] and (np.isnan(value) or dtype.endswith(_EXACT)))
            for flags, value, dtype in zip(
                dataset.mask_flag_enums, self.declared, dataset.dtypes, strict=True
            )
        ]

    def compute(self, block: Block, band: int) -> Cells:
        top, left, height, width = block.window
        is_flipped = self.stored is not self.grid
        top = self.grid.height - top - height if is_flipped else top
        window = (top, top + height), (left, left + width)
        try:
            dataset = block.shared.handle(self, self._reopen)
            if self.is_interleaved and self.count * height * width <= _MOST_AT_ONCE:
                values = self._with_others(block, dataset, window, band)
            else:
                values = dataset.read(band, window=window)
            masked = self.needs_mask[band - 1] and dataset.read_masks(band, window=window) == 0
        except RasterioError as error:
            cause = remote.LOST if isinstance(self.path, Url) else _DAMAGED
            raise ToolboxError(f"{self.path}: {cause} ({error.__cause__ or error})") from None
        place = f"{self.path}, band {band},"
        missing = gaps(values, masked, self.declared[band - 1], self.nodata, place)
        rows = slice(None, None, -1 if is_flipped else 1)
        return np.ma.MaskedArray(self.scalings[band - 1].applied(values)[rows], missing[rows])

    def _with_others(self, block: Block, dataset: Any, window: Any, band: int) -> Any:
        """In one call with the bands that earlier blocks used; or, at a third call, with all."""
        calls: list[dict[int, Any]] = block.once(self, list)
        if not any(band in read for read in calls):
            guess = set(range(1, self.count + 1)) if len(calls) > 1 else self._used | {band}
            bands = sorted(guess.difference(*calls))
            calls.append(dict(zip(bands, dataset.read(bands, window=window), strict=True)))
        self._used = self._used if band in self._used else self._used | {band}
        return next(read[band] for read in calls if band in read)

    def _reopen(self) -> Any:
        if self.files and not self.files[0].exists():
            raise ToolboxError(
                f"{self.files[0]} is not there. Restore it. On a cluster, every worker needs it at that path."
            )
        dataset = open_dataset(self.address)
        layout = self.grid.shape, self.stored.transform, self.count
        if (dataset.shape, dataset.transform, dataset.count) != layout:
            raise ToolboxError(f"{self.path} has changed since it was opened. Read it again.")
        return dataset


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
            raise ToolboxError(_DAMAGED) from None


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
        raise ToolboxError(f"it is no raster that GDAL reads, or {_DAMAGED} ({error})") from None
    if not layers:
        raise ToolboxError("it holds no raster layer.")
    return layers


def _bands(dataset: Any, path: Path | Url, name: str, nodata: NoData, prefix: str = "") -> list[Map]:
    _refuse_short_envi(dataset)
    source, layers = RasterFile(dataset, path, nodata), []
    sidecar = Path(dataset.name + SIDECAR)
    if isinstance(path, Url):
        categories = read_categories(remote.sidecar(path, SIDECAR), path.path.name + SIDECAR)
    else:
        categories = read_categories(sidecar.read_bytes() if sidecar.is_file() else None, sidecar.name)
    for i, band in enumerate(dataset.indexes):
        if dataset.colorinterp[i] == ColorInterp.alpha and not dataset.descriptions[i]:
            continue
        if dataset.dtypes[i].startswith("complex"):
            raise ToolboxError(f"band {band} holds complex numbers. Export their amplitude.")
        described = (dataset.descriptions[i] or "").strip()
        alone = dataset.tags(band).get("NETCDF_VARNAME", name)
        label = described or (alone if dataset.count == 1 else f"{prefix}{band}")
        dtype, declared = source.scalings[i].dtype(dataset.dtypes[i]), source.declared[i]
        is_code = dtype.kind in "iu" and declared is not None and np.isfinite(declared)
        fill = int(declared) if is_code else None
        units = dataset.units[i] or None
        layers.append(Map(source, band, label, dtype, fill, categories.get(band, {}), units))
    return layers


def _refuse_short_envi(dataset: Any) -> None:
    """GDAL would read the missing end as zeros."""
    size = dataset.height * dataset.width * sum(np.dtype(d).itemsize for d in dataset.dtypes)
    is_raw = dataset.driver == "ENVI" and dataset.tags(ns="ENVI").get("file_compression") != "1"
    if is_raw and Path(dataset.name).stat().st_size < size:
        raise ToolboxError(_DAMAGED)
