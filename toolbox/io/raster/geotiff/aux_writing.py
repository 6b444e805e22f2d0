"""Adds to the `.aux.xml` of a new GeoTIFF. What GDAL has put there stays."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from toolbox.io.raster.gdal.file import open_dataset
from toolbox.io.raster.sidecars import PAM, make_sidecar_path
from toolbox.values import Category, Grid, Map
from toolbox.values.crs import is_same_crs

_HIGHEST_CODE = 65_535  # The list of names has an entry for every code from 0.


def keep_crs(grid: Grid, raster: Path) -> None:
    """GDAL drops a CRS that GeoTIFF cannot hold if its sidecars are switched off or cannot be written."""
    with open_dataset(raster) as written:
        if not grid.crs or (written.crs and is_same_crs(written.crs, grid.crs)):
            return
    with _edit_sidecar(raster) as root:
        _ensure_child(root, "SRS").text = grid.crs.to_wkt(version="WKT2_2019")


def write_categories(layers: Sequence[Map], raster: Path) -> None:
    """A GIS looks for the names of classes here."""
    named = {
        band: layer.categories
        for band, layer in enumerate(layers, start=1)
        if layer.categories and all(0 <= code <= _HIGHEST_CODE for code in layer.categories)
    }
    if not named:
        return
    with _edit_sidecar(raster) as root:
        for band, categories in named.items():
            entries = ElementTree.SubElement(
                _ensure_child(root, "PAMRasterBand", band=str(band)), "CategoryNames"
            )
            for code in range(max(categories) + 1):
                name = categories.get(code, Category("")).name
                ElementTree.SubElement(entries, "Category").text = "".join(max(c, " ") for c in name)


@contextmanager
def _edit_sidecar(raster: Path) -> Iterator[ElementTree.Element]:
    path = make_sidecar_path(raster, PAM)
    try:
        root = ElementTree.parse(path).getroot() if path.exists() else ElementTree.Element("PAMDataset")
    except ElementTree.ParseError:
        raise OSError(f"{path.name} was not written whole") from None
    yield root
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8")


def _ensure_child(root: ElementTree.Element, tag: str, **attributes: str) -> ElementTree.Element:
    """The one that is there, or else a new one."""
    for element in root.findall(tag):
        if attributes.items() <= element.attrib.items():
            return element
    return ElementTree.SubElement(root, tag, attributes)
