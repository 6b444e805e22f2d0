"""The table of file formats. Every list of endings comes from it.

A row holds what must be known without importing a format's libraries. Its handler does all the rest.
"""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

Content = Literal["table", "raster", "picture"]


class Handler:
    """What every format can do. `TableHandler` and `RasterHandler` add reading and writing."""

    def accepts(self, path: Path) -> bool:
        """Tell by its content whether a file is in this format, where its ending does not settle that."""
        return True

    def check_replaceable(self, path: Path) -> None:
        """Raise an error if saving over this file would lose more than what is being saved."""

    def list_kept_parts(self, path: Path) -> list[str]:
        """List what else the file holds that stays when an output is saved into it."""
        return []

    def copy_kept_parts(self, old: Path, new: Path) -> bool:
        """Copy those parts into the new file, and return whether there were any."""
        return False


@dataclass(frozen=True)
class Format:
    holds: Content
    endings: tuple[str, ...]
    """The usual ending comes first."""
    handler: str = ""
    """Its class, as `module:Class` in the folder `table/formats` or `raster/formats`."""
    saved_as: tuple[str, ...] = ()
    """The endings that an output may have."""
    sidecars: tuple[str, ...] = ()
    """The endings of files of the same stem that belong only to an output in this format."""
    has_any_ending: bool = False
    """Whether the handler is asked about files with other endings too."""
    is_folder: bool = False
    """Whether it is a folder of files that are saved and replaced as one."""
    drivers: tuple[str, ...] = ()
    """GDAL's raster drivers for it. The editor allows them, so list none that can read from elsewhere."""
    signature: bytes = b""
    """How such a vector file starts. The editor allows it, so give none if it can name other files."""

    def make_handler(self) -> Any:
        if not self.handler:
            return Handler()
        return resolve_name(f"toolbox.io.{self.holds}.formats.{self.handler}")()


GEOTIFF = ".tif", ".tiff"
NETCDF = ".nc", ".nc4", ".cdf"
_VECTOR, _GDAL = "vector:Vector", "gdal:Gdal"
_NETCDF_DRIVERS = "netCDF", "HDF5", "HDF5Image"

FORMATS = (
    Format("table", (".tab",), "mapinfo:MapInfoTable"),  # It is asked first, as text has this ending too.
    Format("table", (".csv", ".tsv", ".txt", ".tab"), "delimited:Delimited", (".csv",), (".csvt",)),
    Format("table", (".xlsx", ".xlsm"), "excel:Excel", (".xlsx",)),
    Format("table", (".parquet",), "parquet:Parquet", (".parquet",)),
    Format("table", (".gpkg",), "geopackage:GeoPackage", (".gpkg",), signature=b"SQLite format 3"),
    Format("table", (".geojson",), "geojson:GeoJson", (".geojson",), signature=b"{"),
    Format("table", (".shp",), "vector:SingleLayer", signature=b"\x00\x00\x27\x0a"),
    Format("table", (".fgb",), "vector:SingleLayer", signature=b"fgb"),
    Format("table", (".mif",), "mapinfo:MapInfoExchange"),
    Format("raster", (".zarr",), "zarr:Zarr", (".zarr",), has_any_ending=True, is_folder=True),
    Format("raster", NETCDF, "netcdf:NetCdf", (".nc",), has_any_ending=True, drivers=_NETCDF_DRIVERS),
    Format("raster", GEOTIFF, "geotiff:GeoTiffFile", GEOTIFF, (".tfw", "{ending}w"), drivers=("GTiff",)),
    Format("raster", (".vrt",), _GDAL),
    Format("raster", (".asc",), _GDAL, drivers=("AAIGrid",)),
    Format("raster", (".img",), _GDAL, drivers=("HFA",)),
    Format("raster", (".bil", ".flt"), _GDAL, drivers=("EHdr",)),
    Format("raster", (".dat",), _GDAL, drivers=("ENVI",)),
    Format("raster", (".grd",), _GDAL, drivers=("RRASTER",)),
    Format("raster", (".sdat",), _GDAL, drivers=("SAGA",)),
    Format("raster", (".rst",), _GDAL, drivers=("RST",)),
    Format("raster", (".jp2",), _GDAL, drivers=("JP2OpenJPEG",)),
    Format("raster", (), _GDAL, drivers=("JPEG", "GRIB")),  # These are read by name, but never listed.
    Format("picture", (".png",), "", (".png",), (".pgw", "{ending}w"), drivers=("PNG",)),
    Format("picture", (".pdf",), "", (".pdf",)),
    Format("picture", (".svg",), "", (".svg",)),
)
_FALLBACKS = {"table": Format("table", (), _VECTOR), "raster": Format("raster", (), _GDAL)}
"""GDAL knows many more formats, so it gets any file that no row accepts."""


def list_endings(holds: Content) -> tuple[str, ...]:
    return tuple(dict.fromkeys(ending for row in FORMATS if row.holds == holds for ending in row.endings))


def list_usual_endings(holds: Content) -> tuple[str, ...]:
    """List one ending for each format. The others, such as .txt, say less about what a file holds."""
    return tuple(ending for row in FORMATS if row.holds == holds for ending in row.endings[:1])


def list_saved_endings(*holds: Content) -> tuple[str, ...]:
    return tuple(ending for row in FORMATS if row.holds in holds for ending in row.saved_as)


def list_handlers(holds: Content, ending: str) -> list[Any]:
    """List the handlers that might read a file with this ending, in the order in which they are asked."""
    rows = [row for row in FORMATS if row.holds == holds]
    return [row.make_handler() for row in rows if row.has_any_ending or ending.lower() in row.endings]


def find_reader(holds: Content, path: Path) -> Any:
    accepting = (handler for handler in list_handlers(holds, path.suffix) if handler.accepts(path))
    return next(accepting, None) or _FALLBACKS[holds].make_handler()


def find_saved_format(ending: str) -> Format | None:
    return next((row for row in FORMATS if ending.lower() in row.saved_as), None)


def is_saved_as_folder(path: Path) -> bool:
    return (row := find_saved_format(path.suffix)) is not None and row.is_folder


def find_writer(path: Path) -> Any:
    """Find the handler of an output. One that is neither a table nor a raster gets a plain `Handler`."""
    row = find_saved_format(path.suffix)
    return row.make_handler() if row else Handler()


PICTURE = list_saved_endings("picture")
