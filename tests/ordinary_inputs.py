"""One small data set, the forms in which users bring it, and near misses. Each case is named by its file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.crs import CRS

NAMES = ("elevation", "slope", "rainfall", "ndvi")  # not in alphabetical order, on purpose
LAEA = CRS.from_epsg(3035)  # northing first, so its ESRI spelling does not compare equal
WEST, NORTH, CELL, ROWS, COLUMNS = 4_200_000, 2_700_000, 30, 60, 80
GRID = Affine(CELL, 0, WEST, 0, -CELL, NORTH)


def draw_data():
    """The stack with NaN in its gaps, the classes with 0 in theirs, and the points."""
    rng = np.random.default_rng(1)
    v, u = np.mgrid[0 : 1 : ROWS * 1j, 0 : 1 : COLUMNS * 1j]
    trends = [600 + 200 * u - 90 * v, 15 + 9 * np.sin(7 * u * v), 900 + 150 * v, 0.5 + 0.3 * np.cos(9 * u)]
    stack = np.stack([trend + rng.normal(0, trend.std() / 5, trend.shape) for trend in trends]).round(2)
    score = (stack[0] - 650) / 60 + (stack[3] - 0.5) * 4 + rng.normal(0, 0.3, u.shape)
    classes = (np.digitize(score, [-0.5, 0.7]) + 1).astype("uint8")
    stack[:, :6, :9], classes[:6, :9] = np.nan, 0
    stack[2, 40:44, 50:57] = np.nan  # a hole in one band only
    complete = np.flatnonzero(~np.isnan(stack).any(axis=0))
    row, column = np.divmod(rng.choice(complete, 150, replace=False), COLUMNS)
    points = pd.DataFrame({"x": WEST + (column + 0.5) * CELL, "y": NORTH - (row + 0.5) * CELL})
    points[list(NAMES)] = stack[:, row, column].T
    points["cover"] = np.array(["forêt", "prairie", "marécage"])[classes[row, column] - 1]
    points["target"] = (50 + 10 * score[row, column] + rng.normal(0, 2, 150)).round(2)
    return stack.astype("float32"), classes[None], points


STACK, CLASSES, POINTS = draw_data()
IS_VALID = ~np.isnan(STACK)
LOCATED = gpd.GeoDataFrame(
    POINTS.drop(columns=["x", "y"]), geometry=gpd.points_from_xy(POINTS.x, POINTS.y, crs=LAEA)
)
COMMAS = POINTS.to_csv(index=False, lineterminator="\n")
SEMICOLONS = POINTS.to_csv(index=False, lineterminator="\r\n", sep=";", decimal=",")
TABS = POINTS.to_csv(index=False, lineterminator="\r\n", sep="\t")
HEADER, *RECORDS = COMMAS.splitlines()


def write_cells(path, cells=STACK, names=NAMES, mask=None, **options):
    """NaN becomes the option `fill`, or else the declared nodata."""
    profile = {
        "driver": "GTiff",
        "dtype": cells.dtype,
        "crs": LAEA,
        "transform": GRID,
        "nodata": np.nan,
    } | options
    filled = np.where(np.isnan(cells), profile.pop("fill", profile["nodata"]), cells)
    # Without sidecars, all that a reader learns comes from the format itself.
    with (
        rasterio.Env(GDAL_PAM_ENABLED=False, GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(path, "w", count=len(cells), height=ROWS, width=COLUMNS, **profile) as file,
    ):
        file.write(filled.astype(profile["dtype"]))
        if names:
            file.descriptions = names
        if mask is not None:
            file.write_mask(mask)


def write_scaled(path):
    scales, offsets = np.array([[0.01, 0.005, 0.01, 0.0001], [650, 0, 1000, 0]])
    packed = ((STACK.astype(float).round(2).T - offsets) / scales).T.round()
    write_cells(path, packed, dtype="int16", nodata=-32768)
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = scales.tolist(), offsets.tolist()


def write_layers(folder, driver, ending):
    folder.mkdir()
    for name, layer in zip(NAMES, STACK, strict=True):
        write_cells(folder / f"{name}.{ending}", layer[None], (), driver=driver, nodata=-9999)


def copy_stack(path, **options):
    rasterio.shutil.copy(path.with_name("stack.tif"), path, **options)


def write_truncated(path):
    copy_stack(path, driver="GTiff", copy_src_overviews=True)  # puts the header before the cells
    path.write_bytes(path.read_bytes()[: STACK.nbytes // 2])


def write_with_a_word(path):
    spoiled = POINTS.astype({"slope": object})
    spoiled.loc[41, "slope"] = "steep"
    spoiled.to_csv(path, index=False)


def as_raster(cells=STACK, names=NAMES, **options):
    return partial(write_cells, cells=cells, names=names, **options)


def as_text(text, encoding="utf-8"):
    return partial(Path.write_bytes, data=text.encode(encoding))


class NearMiss(NamedTuple):
    write: Callable[[Path], object]
    reason: str
    """A pattern that the refusal must match."""


CLEAN = {
    "stack.tif": as_raster(),
    "classes.tif": as_raster(CLASSES, (), nodata=0),
    "points.csv": as_text(COMMAS),
}

# Each of these holds the same data as the clean file whose name it begins with.
FORMS = {
    "classes_as_floats.tif": as_raster(np.where(CLASSES, CLASSES, np.nan), ()),
    "stack_nodata_9999.tif": as_raster(nodata=-9999),
    "stack_nodata_3e38.tif": as_raster(nodata=-3.4e38),
    "stack_nodata_declared_inexactly.tif": as_raster(nodata=-3.4e38, fill=np.finfo("float32").min),
    "stack_undeclared_nan.tif": as_raster(nodata=None, fill=np.nan),
    "stack_mask_over_zeros.tif": as_raster(mask=IS_VALID.all(axis=0), nodata=None, fill=0),
    "stack_mask_and_nodata.tif": as_raster(np.where(IS_VALID[0], STACK, 0), mask=IS_VALID[0], nodata=-9999),
    "stack_scaled_int16.tif": write_scaled,
    "stack_bands_reordered.tif": as_raster(STACK[::-1], NAMES[::-1]),
    "stack_one_row_strips.tif": as_raster(blockysize=1, compress="lzw", interleave="band"),
    "stack_small_tiles.tif": as_raster(tiled=True, blockxsize=32, blockysize=32, compress="deflate"),
    "stack_south_up.tif": as_raster(
        STACK[:, ::-1], transform=Affine(CELL, 0, WEST, 0, CELL, NORTH - ROWS * CELL)
    ),
    "stack_origin_rounded.tif": as_raster(transform=GRID @ Affine.translation(1e-9, 1e-9)),
    "stack_esri_crs.tif": as_raster(
        crs=CRS.from_wkt(LAEA.to_wkt(version="WKT1_ESRI")), geotiff_keys_flavor="ESRI_PE"
    ),
    "stack_envi.dat": as_raster(driver="ENVI", nodata=-3.4e38),
    "stack_virtual.vrt": partial(copy_stack, driver="VRT"),
    "stack_folder_of_geotiffs": partial(write_layers, driver="GTiff", ending="tif"),
    "stack_folder_of_ascii_grids": partial(write_layers, driver="AAIGrid", ending="asc"),
    "stack_netcdf.nc": partial(
        copy_stack, driver="netCDF", band_names=",".join(NAMES), write_gdal_history=False
    ),
    "points_decimal_commas.csv": as_text(SEMICOLONS),
    "points_cp1252.csv": as_text(SEMICOLONS, "cp1252"),
    "points_byte_order_mark.csv": as_text(COMMAS, "utf-8-sig"),
    "points_utf16_tabs.txt": as_text(TABS, "utf-16"),
    "points_title_rows.csv": as_text(f"Field survey, plots 1-150\nUnits: SI\n\n{COMMAS}"),
    "points_padded_title_rows.csv": as_text(f"Field survey;;;;;;;\r\n;;;;;;;\r\n{SEMICOLONS}"),
    "points_empty_rows.csv": as_text(
        "\n".join([HEADER, *RECORDS[:70], "", *RECORDS[70:], ",,,,,,,", ",,,,,,,", ""])
    ),
    "points_untidy_header.csv": as_text(
        "\n".join([" X, Y, Elevation ,SLOPE, Rainfall,NDVI ,Cover, Target ", *RECORDS])
    ),
    "points_excel.xlsx": partial(POINTS.to_excel, index=False),
    "points_parquet.parquet": partial(POINTS.to_parquet, index=False),
    "points_lonlat.gpkg": lambda path: LOCATED.to_crs(4326).to_file(path),
    "points_shapefile.shp": LOCATED.to_file,
}
TOLERANCES = {"stack_scaled_int16.tif": 1e-4, "points_lonlat.gpkg": 1e-3}

NEAR_MISSES = {
    "stack_moved_half_a_cell.tif": NearMiss(
        as_raster(transform=GRID @ Affine.translation(0.5, 0.5)), "grid|origin|align"
    ),
    "stack_other_crs.tif": NearMiss(as_raster(crs=CRS.from_epsg(32633)), "CRS|32633"),
    "stack_missing_band.tif": NearMiss(as_raster(STACK[:3], NAMES[:3]), "ndvi"),
    "stack_duplicate_names.tif": NearMiss(as_raster(names=(*NAMES[:3], "slope")), "slope"),
    "stack_ends_early.tif": NearMiss(write_truncated, "truncated|damaged"),
    "points_word_among_numbers.csv": NearMiss(write_with_a_word, "steep"),
}
