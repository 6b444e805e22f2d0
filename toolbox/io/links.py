"""Under confinement, refuses a file that would make GDAL read from somewhere else."""

import re
import warnings
from pathlib import Path
from xml.etree import ElementTree

import rasterio

from toolbox.confinement import allowed, is_confined
from toolbox.errors import ToolboxError

# Each keeps its cells in the file or a sidecar. Others describe web services, or name further files.
_SELF_CONTAINED = [
    "GTiff", "AAIGrid", "ENVI", "EHdr", "HFA", "netCDF", "HDF5", "HDF5Image", "JP2OpenJPEG", "PNG", "JPEG",
    "RST", "SAGA", "RRASTER", "GRIB",
]  # fmt: skip
_VECTOR_STARTS = (
    b"SQLite format 3",
    b"\x00\x00\x27\x0a",
    b"fgb",
    b"{",
)  # GeoPackage, shapefile, FlatGeobuf, GeoJSON
_MAPINFO_STARTS = {".tab": b"!table", ".mif": b"version"}
# A view and a seamless table name other tables, and a raster or a linked table names its source.
_MAPINFO_LINK = re.compile(rb'(?i)create\s+view|open\s+table|isseamless|\bfile\s*"')
_MARKUP = re.compile(rb"(?i)<[?a-z]")  # which another of GDAL's drivers may take up
_LONGEST_MAPINFO_HEADER = 2**16
_LINKS = "sourcefilename", "sourcedataset"
_PLAIN_VRT = None, "vrtsourcedrasterband"
_DEEPEST = 8


def check_raster(path: Path, depth: int = 0) -> None:
    if not is_confined():
        return
    sidecars = _sidecars(path)
    if b"<vrtdataset" in _start(path).lower():
        _check_vrt(path, depth)
    else:
        try:
            with rasterio.Env(), warnings.catch_warnings(action="ignore"):
                rasterio.DatasetReader(path.resolve(), driver=_SELF_CONTAINED).close()
        except rasterio.RasterioIOError:
            raise ToolboxError(
                "it is damaged, or in a format that the editor does not open. Save it as GeoTIFF."
            ) from None
    for sidecar in sidecars:
        if sidecar.name.lower() in (f"{path.name.lower()}.ovr", f"{path.name.lower()}.msk"):
            check_raster(sidecar, depth + 1)
        elif sidecar.name.lower().endswith(".aux.xml") and b"overview_file" in sidecar.read_bytes().lower():
            raise ToolboxError(
                f"{sidecar.name} names another file, which the editor does not follow. Remove it."
            )


def check_vector(path: Path) -> None:
    if not is_confined():
        return
    _sidecars(path)
    start = _start(path) if path.is_file() else b""
    is_wrapper = b"<ogrvrt" in start.lower() or b"gdal_streamed_alg" in start
    start = start.lstrip(b"\xef\xbb\xbf \t\r\n")
    if path.suffix.lower() in _MAPINFO_STARTS and not is_wrapper:
        _check_mapinfo(path, start)
    elif is_wrapper or not start.startswith(_VECTOR_STARTS):
        raise ToolboxError("the editor does not open this format. Save it as CSV, GeoPackage or GeoJSON.")


def _check_mapinfo(path: Path, start: bytes) -> None:
    ending = path.suffix.lower()
    is_plain = start.lower().startswith(_MAPINFO_STARTS[ending]) and not _MARKUP.search(start)
    if ending == ".tab":
        is_plain &= path.stat().st_size <= _LONGEST_MAPINFO_HEADER and not _MAPINFO_LINK.search(start)
    if not is_plain:
        raise ToolboxError(
            "the editor opens only a MapInfo table that holds its own records and names no other file. "
            "Save it as GeoPackage."
        )


def _start(path: Path) -> bytes:
    with allowed(path).open("rb") as file:
        return file.read(2**16)


def _sidecars(path: Path) -> list[Path]:
    """The files of the same name in any letter case, since GDAL finds those too."""
    return [
        allowed(file)
        for place in {path, path.resolve()}
        for file in place.parent.glob("*.*")
        if file.name.lower().startswith(f"{place.stem.lower()}.")
    ]


def _check_vrt(path: Path, depth: int) -> None:
    try:
        elements = list(ElementTree.fromstring(path.read_bytes()).iter())
    except ElementTree.ParseError as error:
        raise ToolboxError(f"it is a damaged VRT ({error}). Build it again.") from None
    for element in elements:
        attributes = {name.lower(): value for name, value in element.attrib.items()}
        tag, kind = element.tag.rpartition("}")[2].lower(), attributes.get("subclass")
        is_plain = (kind and kind.lower()) in _PLAIN_VRT and tag not in (
            "subclass",
            "openoptions",
            "mdarray",
            "array",
        )
        if not is_plain or depth >= _DEEPEST or any(link in attributes for link in _LINKS):
            raise ToolboxError(
                "the editor opens only a VRT that is a plain mosaic or stack. Save it as GeoTIFF."
            )
        if tag in _LINKS:
            folder = path.resolve().parent if attributes.get("relativetovrt") == "1" else Path()
            source = allowed(folder / (element.text or ""))
            if (
                ":" in (element.text or "")[2:]
                or not source.is_file()
                or (folder == Path() and not source.is_absolute())
            ):
                raise ToolboxError(f'its source "{element.text}" is no file here. Build the VRT again.')
            check_raster(source, depth + 1)
