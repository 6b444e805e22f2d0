"""The names and colours of classes: in GDAL's XML, in attribute tables and in palettes."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from xml.etree import ElementTree

from toolbox.errors import ToolboxError
from toolbox.values import Category

_USAGES = {"2": "name", "3": "min", "4": "max", "5": "value", "6": "red", "7": "green", "8": "blue"}
_LIKELY_NAMES = "^name$", "name", "label|class|cover|land|categor|desc|type", ""


class Legend(NamedTuple):
    names: dict[int, str] = {}
    colours: dict[int, str] = {}

    def lay_over(self, other: "Legend") -> "Legend":
        return Legend(self.names or other.names, other.colours | self.colours)

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> "Legend":
        categories: Mapping[int, Category] = facts.get("categories", {})
        colours = {code: category.colour for code, category in categories.items() if category.colour}
        return cls({code: c.name for code, c in categories.items()}, facts.get("palette", {}) | colours)

    def facts(self) -> dict[str, Any]:
        return {
            "categories": {
                code: Category(self.names[code], self.colours.get(code)) for code in sorted(self.names)
            },
            "palette": {code: colour for code, colour in self.colours.items() if code not in self.names},
        }


def from_palette(entries: Mapping[int, Sequence[int]]) -> Legend:
    """A plain ramp of greys only says how to show an image. Formats pad a palette with black."""
    colours = {code: tuple(entry[:3]) for code, entry in entries.items()}
    used = {code: rgb for code, rgb in colours.items() if any(rgb)}
    if any(all(rgb == (abs(end - code),) * 3 for code, rgb in used.items()) for end in (0, 255)):
        return Legend()
    is_padded = len(colours) - len(used) > 1
    return Legend({}, {code: _to_hex(rgb) for code, rgb in (used if is_padded else colours).items()})


def from_xml(band: ElementTree.Element) -> Legend:
    """From a band of a VRT or an `.aux.xml`."""
    listed = enumerate(band.findall("CategoryNames/Category"))
    entries = enumerate(band.findall("ColorTable/Entry"))
    palette = from_palette({code: [int(entry.get(f"c{i}", 0)) for i in "123"] for code, entry in entries})
    legend = Legend({code: entry.text for code, entry in listed if entry.text}).lay_over(palette)
    table = band.find("GDALRasterAttributeTable")
    return legend if table is None else _from_columns(_columns_of(table)).lay_over(legend)


def _columns_of(table: ElementTree.Element) -> dict[str, list[Any]]:
    rows = [[cell.text or "" for cell in row] for row in table.findall("Row")]
    columns: dict[str, list[Any]] = {}
    for field, cells in zip(table.findall("FieldDefn"), zip(*rows, strict=True), strict=False):
        name = _USAGES.get(field.findtext("Usage", ""), "")
        name = name if name and name not in columns else field.findtext("Name", "").lower()
        columns.setdefault(name, [c if field.findtext("Type") == "2" else float(c or "nan") for c in cells])
    if "value" not in columns and "min" not in columns and float(table.get("BinSize", 1)) == 1:
        columns["value"] = [float(table.get("Row0Min", 0)) + row for row in range(len(rows))]
    return columns


def from_dbf(content: bytes, code_page: bytes | None, name: str) -> Legend:
    """From the attribute table that ArcGIS keeps beside a raster."""
    import pyogrio

    with TemporaryDirectory() as folder:
        (path := Path(folder, "table.dbf")).write_bytes(content)
        if code_page:
            path.with_suffix(".cpg").write_bytes(code_page)
        try:
            if (
                len(content) < 32 or not content[0] & 3 or content[:1] in b"<{"
            ):  # GDAL would try other formats
                raise pyogrio.errors.DataSourceError("no dBASE header")
            header, _, _, columns = pyogrio.raw.read(path, read_geometry=False)
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
            raise ToolboxError(f"{name} is damaged. Restore or delete it.") from None
    return _from_columns({f.lower(): c.tolist() for f, c in zip(header["fields"], columns, strict=True)})


def _from_columns(columns: dict[str, list[Any]]) -> Legend:
    """A table of only values and counts names no class: ArcGIS makes one for any map of whole numbers."""
    codes = columns.get("value") or (columns.get("min") if columns.get("min") == columns.get("max") else None)
    if not codes or not all(isinstance(code, int | float) and code % 1 == 0 for code in codes):
        return Legend()
    codes = [int(code) for code in codes]
    texts = [name for name, cells in columns.items() if any(_is_name(cell) for cell in cells)]
    label = next((name for likely in _LIKELY_NAMES for name in texts if re.search(likely, name)), None)
    named = zip(codes, columns.get(label or "", ()), strict=False)
    channels = [columns.get(name) or columns.get(name[0]) or [] for name in ("red", "green", "blue")]
    rgb = {
        code: colour
        for code, *colour in zip(codes, *channels, strict=False)
        if all(isinstance(value, int | float) and 0 <= value <= 255 for value in colour)
    }
    scale = 255 if all(max(colour) <= 1 for colour in rgb.values()) else 1
    palette = from_palette({code: [round(v * scale) for v in colour] for code, colour in rgb.items()})
    return Legend({code: name.strip() for code, name in named if _is_name(name)}, palette.colours)


def _is_name(cell: Any) -> bool:
    return isinstance(cell, str) and bool(cell.strip()) and not cell.startswith("#")


def _to_hex(rgb: Sequence[int]) -> str:
    return "#" + bytes(rgb).hex().upper()
