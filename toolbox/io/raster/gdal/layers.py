"""Opens a raster that GDAL reads as lazy maps."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.errors import RasterioError

from toolbox.base import feedback, names
from toolbox.base.paths import Url
from toolbox.errors import ToolboxError
from toolbox.io.formats import list_usual_endings
from toolbox.io.links import check_raster
from toolbox.io.raster import remote, sidecars
from toolbox.io.raster.alpha import find_alpha
from toolbox.io.raster.attributes import LOOKED_AT, describe, has_fractions, read_valid_range, widen_range
from toolbox.io.raster.gdal.file import DAMAGED, RasterFile, address_of, open_dataset
from toolbox.io.raster.gdal.header import Band, read_header
from toolbox.io.raster.options import StackOptions
from toolbox.io.raster.sidecars import Sidecars
from toolbox.values import Map
from toolbox.values.raster.sources import Decoding


def open_with_gdal(beside: Sidecars, options: StackOptions) -> tuple[list[Map], dict[str, str]]:
    """The layers of a file or a URL, and its own metadata."""
    source = beside.source
    if isinstance(source, Url):
        remote.check_geotiff(source)
        try:
            with open_dataset(address_of(source), driver="GTiff") as dataset:
                return _make_layers(dataset, beside, source.path.stem, options), dataset.tags()
        except RasterioError:
            raise ToolboxError(DAMAGED) from None
    check_raster(source)
    try:
        with open_dataset(_choose_path(source)) as dataset:
            if dataset.count:
                return _make_layers(dataset, beside, source.stem, options), dataset.tags()
            variables = dataset.subdatasets
        layers = []
        for address in variables:
            with open_dataset(address) as dataset:
                name = address.rpartition(":")[2].strip("/")
                layers += _make_layers(dataset, beside, name, options, prefix=f"{name}_")
    except RasterioError as error:
        if source.suffix.lower() in list_usual_endings("table"):
            raise ToolboxError(
                "it holds a table or shapes, and a map is needed here. Use an input that takes a table, or "
                "make a map of it with raster.rasterize."
            ) from None
        raise ToolboxError(f"it is no raster that GDAL reads, or {DAMAGED} ({error})") from None
    return layers, {}


def _choose_path(path: Path) -> Path:
    """Of a symlink and its target, the one beside which GDAL finds a header, a world file or a mask."""

    def count_files_found(place: Path) -> int:
        with suppress(RasterioError), open_dataset(place) as dataset:
            return sum(not file.endswith(".aux.xml") for file in dataset.files)
        return 0

    return (
        max(path.absolute(), path.resolve(), key=count_files_found) if path.is_symlink() else path.resolve()
    )


def _make_layers(
    dataset: Any, beside: Sidecars, name: str, options: StackOptions, prefix: str = ""
) -> list[Map]:
    for number, stored in zip(dataset.indexes, dataset.dtypes, strict=True):
        if stored.startswith("complex"):  # first, as numpy does not know all these types
            raise ToolboxError(f"band {number} holds complex numbers. Export their amplitude.")
    _refuse_short_envi(dataset)
    (grid, bands), alpha = read_header(dataset, beside), find_alpha(dataset)
    bands.pop(alpha or 0, None)
    decodings, facts = {}, {}
    sample_shape = tuple(min(size, LOOKED_AT) for size in grid.shape)
    dtypes = dict(zip(dataset.indexes, map(np.dtype, dataset.dtypes), strict=True))
    for number, band in bands.items():
        declared = () if band.nodata is None else (band.nodata,)
        decoding = Decoding(
            f"{beside.source}, band {number},",
            dtypes[number],
            options.nodata,
            declared,
            _find_stored_range(band, dtypes[number]),
            scale=band.scale,
            offset=band.offset,
        )
        sample = partial(dataset.read, number, out_shape=sample_shape, masked=True)
        decodings[number], facts[number] = describe(
            decoding, band.attributes, band.legend, options.categorical, sample
        )
    masks = beside.find(sidecars.MASK) if isinstance(beside.source, Url) else ()  # else GDAL reads it
    file = RasterFile(dataset, beside.source, grid, decodings, alpha, next(iter(masks), None))
    file.files = [*file.files, *beside.files]
    labels = {
        number: band.name
        or (band.attributes.get("NETCDF_VARNAME", name) if len(bands) == 1 else f"{prefix}{number}")
        for number, band in bands.items()
    }
    if twice := names.find_repeated(labels.values()):
        feedback.note(
            f"More than one band is named {names.quote_names(twice)}, so each gets its number added."
        )
        labels = {
            number: f"{label}_{number}" if label in twice else label for number, label in labels.items()
        }
    return [Map(file, n, labels[n], d.dtype, d.spare_code, **facts[n]) for n, d in decodings.items()]


def _find_stored_range(band: Band, dtype: np.dtype[Any]) -> tuple[float, float]:
    """A range is in stored numbers, unless it has fractions that the band cannot store."""
    ends = np.array(read_valid_range(band.attributes))
    is_real = dtype.kind in "iu" and has_fractions(ends)
    return widen_range((ends - band.offset) / band.scale if is_real else ends)


def _refuse_short_envi(dataset: Any) -> None:
    """GDAL would read the missing end as zeros."""
    size = dataset.height * dataset.width * sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)
    is_raw = dataset.driver == "ENVI" and dataset.tags(ns="ENVI").get("file_compression") != "1"
    if is_raw and Path(dataset.name).stat().st_size < size:
        raise ToolboxError(DAMAGED)
