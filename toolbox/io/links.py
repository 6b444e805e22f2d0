"""Under confinement, refuses a file that would make GDAL read from somewhere else."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import rasterio

from toolbox.base.confinement import is_confined, require_allowed
from toolbox.errors import ToolboxError
from toolbox.io.formats import FORMATS
from toolbox.io.source_files import LINK_TAGS, SNIFFED_BYTES, SourceFile, find_source_files

# Each keeps its cells in the file or a sidecar. Others describe web services, or name further files.
_SELF_CONTAINED = [driver for row in FORMATS for driver in row.drivers]
_PLAIN_VRT = None, "vrtsourcedrasterband"
_SPECIAL_TAGS = "subclass", "openoptions", "mdarray", "array"


def check_raster(path: Path) -> None:
    for file in _list_allowed_files(path):
        if file.role == "sidecar":
            _check_sidecar(file.path)
        elif b"<vrtdataset" in read_start(file.path)[:SNIFFED_BYTES].lower():
            _check_vrt(file.path)
        else:
            _check_self_contained(file.path)


def check_linked_files(path: Path) -> None:
    list(_list_allowed_files(path))


def read_start(path: Path) -> bytes:
    with require_allowed(path).open("rb") as file:
        return file.read(2**16)


def _list_allowed_files(path: Path) -> Iterator[SourceFile]:
    """Each is checked before the files that it links to are looked for."""
    for file in find_source_files([path]) if is_confined() else ():
        if file.address or file.role == "unknown":
            raise ToolboxError(
                f'its source "{file.address or file.path}" is no file here. Build the VRT again.'
            )
        if not require_allowed(file.path).is_file():
            raise ToolboxError(f'its source "{file.path}" is a folder, which the editor does not follow.')
        yield file


def _check_self_contained(path: Path) -> None:
    try:
        with rasterio.Env(), warnings.catch_warnings(action="ignore"):
            rasterio.DatasetReader(path.resolve(), driver=_SELF_CONTAINED).close()
    except rasterio.RasterioIOError:
        raise ToolboxError(
            "it is damaged, or in a format that the editor does not open. Save it as GeoTIFF."
        ) from None


def _check_sidecar(path: Path) -> None:
    if path.name.lower().endswith(".aux.xml") and b"overview_file" in path.read_bytes().lower():
        raise ToolboxError(f"{path.name} names another file, which the editor does not follow. Remove it.")


def _check_vrt(path: Path) -> None:
    """A plain one has no link but those that `find_source_files` finds."""
    try:
        elements = list(ElementTree.fromstring(path.read_bytes()).iter())
    except ElementTree.ParseError as error:
        raise ToolboxError(f"it is a damaged VRT ({error}). Build it again.") from None
    for element in elements:
        attributes = {name.lower(): value for name, value in element.attrib.items()}
        tag, kind = element.tag.rpartition("}")[2].lower(), attributes.get("subclass")
        is_plain = (kind and kind.lower()) in _PLAIN_VRT and tag not in _SPECIAL_TAGS
        if not is_plain or any(link in attributes for link in LINK_TAGS):
            raise ToolboxError(
                "the editor opens only a VRT that is a plain mosaic or stack. Save it as GeoTIFF."
            )
        source = element.text or ""
        is_anchored = attributes.get("relativetovrt") == "1" or Path(source).is_absolute()
        if tag in LINK_TAGS and (":" in source[2:] or not is_anchored):
            raise ToolboxError(f'its source "{source}" is no file here. Build the VRT again.')
