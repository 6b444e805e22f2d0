"""Category names, which GDAL keeps beside a raster in its `.aux.xml` and rasterio does not expose."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from toolbox.errors import ToolboxError
from toolbox.values import Category, Map

SIDECAR = ".aux.xml"
_HIGHEST_CODE = 65_535  # the list has an entry for every code from 0


def read_categories(sidecar: bytes | None, name: str) -> dict[int, dict[int, Category]]:
    """By band number, then by code."""
    if sidecar is None:
        return {}
    try:
        bands = ElementTree.fromstring(sidecar).findall("PAMRasterBand[@band]")
        return {
            int(band.attrib["band"]): {
                code: Category(entry.text)
                for code, entry in enumerate(band.findall("CategoryNames/Category"))
                if entry.text
            }
            for band in bands
        }
    except (ElementTree.ParseError, ValueError) as error:
        raise ToolboxError(f"{name} is damaged ({error}). Restore or delete it.") from None


def has_legend(layer: Map) -> bool:
    return bool(layer.categories) and all(0 <= code <= _HIGHEST_CODE for code in layer.categories)


def write_categories(layers: Sequence[Map], raster: Path) -> None:
    root = ElementTree.Element("PAMDataset")
    for band, layer in enumerate(layers, start=1):
        if has_legend(layer):
            parent = ElementTree.SubElement(root, "PAMRasterBand", band=str(band))
            entries = ElementTree.SubElement(parent, "CategoryNames")
            for code in range(max(layer.categories) + 1):
                name = layer.categories.get(code, Category("")).name
                printable = "".join(c if c >= " " else " " for c in name)
                ElementTree.SubElement(entries, "Category").text = printable
    if len(root):
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(f"{raster}{SIDECAR}", encoding="utf-8")
