"""Where the cells of a GDAL data set lie and what its bands hold, from the file and its sidecars."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio.shutil
from affine import Affine
from rasterio.crs import CRS
from rasterio.enums import ColorInterp
from rasterio.errors import CRSError
from rasterio.io import MemoryFile

from toolbox.errors import ToolboxError
from toolbox.io.raster import legends, sidecars
from toolbox.io.raster.legends import Legend
from toolbox.io.raster.sidecars import Sidecars
from toolbox.values import Grid

_OFF_BY_CELLS = 0.25
_WARP_IT = "Warp it onto a regular grid first, for example with gdalwarp."


@dataclass
class Band:
    name: str
    nodata: float | None
    scale: float
    offset: float
    attributes: dict[str, Any]
    legend: Legend = field(default_factory=Legend)


def read_header(dataset: Any, beside: Sidecars) -> tuple[Grid, dict[int, Band]]:
    """The grid as it is stored, and the bands by their number.

    GDAL reads the `.aux.xml` beside the path that it opens, but not that at a URL or on the other side of a
    symlink. So it is applied here.
    """
    grid = Grid(dataset.height, dataset.width, dataset.transform, dataset.crs or None)
    bands = dict(_describe_bands(dataset))
    if dataset.driver != "GTiff":
        for element in _as_vrt(dataset).findall("VRTRasterBand"):
            bands[int(element.attrib["band"])].legend = legends.from_xml(element)
    for content in reversed(beside.read(sidecars.PAM)):
        try:
            grid = _apply_pam(ElementTree.fromstring(content), grid, bands)
        except (ElementTree.ParseError, ValueError, TypeError) as error:
            name = beside.name(sidecars.PAM)
            raise ToolboxError(f"{name} is damaged ({error}). Restore or delete it.") from None
    if dataset.count == 1 and (tables := beside.read(sidecars.ATTRIBUTES)):
        code_page = next(iter(beside.read(sidecars.CODE_PAGE)), None)
        legend = legends.from_dbf(tables[0], code_page, beside.name(sidecars.ATTRIBUTES))
        bands[1].legend = bands[1].legend.lay_over(legend)
    return _complete_grid(grid, dataset, beside), bands


def _describe_bands(dataset: Any) -> Iterator[tuple[int, Band]]:
    # A file that was converted from netCDF has the attributes of its variable among the tags of the file.
    shared = dataset.tags() if dataset.count == 1 else {}
    shared = {key: value for key, value in shared.items() if key.startswith(("flag_", "missing_", "_Fill"))}
    columns = dataset.descriptions, dataset.nodatavals, dataset.scales, dataset.offsets, dataset.units
    for number, role, name, nodata, scale, offset, units in zip(
        dataset.indexes, dataset.colorinterp, *columns, strict=True
    ):
        attributes = shared | dataset.tags(number) | ({"units": units} if units else {})
        band = Band((name or "").strip(), nodata, scale, offset, attributes)
        if role == ColorInterp.palette and dataset.driver == "GTiff":
            band.legend = legends.from_palette(dataset.colormap(number))
        yield number, band


def _as_vrt(dataset: Any) -> ElementTree.Element:
    """Only so does rasterio show the category names and attribute tables that a format holds itself."""
    with MemoryFile(ext="vrt") as file:
        rasterio.shutil.copy(dataset, file.name, driver="VRT")
        return ElementTree.fromstring(file.read().decode(errors="replace"))


def _apply_pam(root: ElementTree.Element, grid: Grid, bands: dict[int, Band]) -> Grid:
    for element in root.findall("PAMRasterBand[@band]"):
        if band := bands.get(int(element.attrib["band"])):
            band.name = element.findtext("Description", band.name).strip()
            for fact, tag in (("nodata", "NoDataValue"), ("scale", "Scale"), ("offset", "Offset")):
                if text := element.findtext(tag):
                    setattr(band, fact, float(text))
            items = (
                item for group in element.findall("Metadata") if not group.get("domain") for item in group
            )
            band.attributes |= {item.get("key", ""): item.text for item in items}
            band.attributes |= {"units": units} if (units := element.findtext("UnitType")) else {}
            band.legend = legends.from_xml(element).lay_over(band.legend)
    if text := root.findtext("GeoTransform"):
        grid = replace(grid, transform=Affine.from_gdal(*map(float, text.split(","))))
    return replace(grid, crs=CRS.from_wkt(text)) if (text := root.findtext("SRS")) else grid


def _complete_grid(grid: Grid, dataset: Any, beside: Sidecars) -> Grid:
    if not grid.is_placed and dataset.driver == "GTiff" and (found := beside.read(sidecars.WORLD)):
        try:
            a, d, b, e, x, y = map(float, found[0].split())  # it places the centre of the first cell
        except ValueError:
            raise ToolboxError(f"{beside.name(sidecars.WORLD)} is damaged. Restore or delete it.") from None
        grid = replace(grid, transform=Affine(a, b, x - (a + b) / 2, d, e, y - (d + e) / 2))
    if grid.is_placed and not grid.crs and (found := beside.read(sidecars.PROJECTION)):
        with suppress(CRSError):  # the grid then has no CRS, and a tool that needs one asks for it
            grid = replace(grid, crs=CRS.from_wkt(found[0].decode("utf-8-sig", errors="replace")))
    if grid.is_placed:
        return grid
    if dataset.gcps[0]:
        return _from_control_points(grid, *dataset.gcps)
    if dataset.rpcs or dataset.tags(ns="GEOLOCATION"):
        raise ToolboxError(
            f"it has no transform: a sensor model or arrays give the location of its cells. {_WARP_IT}"
        )
    return grid


def _from_control_points(grid: Grid, points: list[Any], crs: CRS | None) -> Grid:
    cells = np.array([[point.col, point.row, 1] for point in points])
    places = np.array([[point.x, point.y] for point in points])
    fit, _, rank, _ = np.linalg.lstsq(cells, places - places[0])
    (a, d), (b, e), (c, f) = (fit + np.outer([0, 0, 1], places[0])).tolist()
    if max(abs(b) * grid.height, abs(d) * grid.width) < 1e-6 * min(abs(a), abs(e)):
        b = d = 0.0
    placed = Grid(*grid.shape, Affine(a, b, c, d, e, f), crs or grid.crs)
    if rank == 3 and placed.transform.determinant:
        rows, columns = placed.positions(*places.T)
        if np.hypot(rows - cells[:, 1], columns - cells[:, 0]).max() <= _OFF_BY_CELLS:
            return placed
    raise ToolboxError(
        f"it is georeferenced by {len(points)} control points (GCPs), which fit no regular grid and so give "
        f"no transform. {_WARP_IT}"
    )
