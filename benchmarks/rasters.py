"""Times each raster tool beside the plain library call, from a compressed GeoTIFF to an array in memory."""

import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import geopandas as gpd
import landschaft as ls
import numpy as np
import rasterio
import rasterio.mask
import rasterio.merge
import shapely
from affine import Affine
from rasterio import features, warp
from scipy import ndimage, signal
from timing import heading, row, timed

import toolbox as tb
from toolbox.tools import raster, sample

CRS, WEST, NORTH = "EPSG:32618", 400_000, 4_600_000
Case = tuple[str, Callable[[], Any], Callable[[], Any]]


def write(path: Path, values: np.ndarray, west: float = WEST) -> Path:
    place = {"crs": CRS, "transform": Affine(30, 0, west, 0, -30, NORTH)}
    nodata = np.nan if values.dtype.kind == "f" else 255
    with rasterio.open(
        path,
        "w",
        "GTiff",
        *values.shape[::-1],
        1,
        dtype=values.dtype,
        nodata=nodata,
        tiled=True,
        compress="deflate",
        **place,
    ) as file:
        file.write(values, 1)
    return path


def read(path: Path) -> np.ndarray:
    with rasterio.open(path, num_threads="all_cpus") as file:
        return file.read(1)


def cases(data: Path, side: int) -> Iterator[Case]:
    rng = np.random.default_rng(1)
    field = ndimage.gaussian_filter(rng.standard_normal((side, side), np.float32), 6)
    field /= field.std()
    heights = write(data / "heights.tif", (500 + 80 * field).round(1))
    beside = write(data / "beside.tif", (500 + 80 * field).round(1), WEST + 20 * side // 30 * 30)
    cover = write(data / "cover.tif", np.digitize(field, np.linspace(-2, 2, 9)).astype("uint8"))
    forest = write(data / "forest.tif", (field > 1).astype("uint8"))
    grid = tb.read_map(heights).grid
    x, y = grid.coordinates(*rng.uniform(0, side, (2, 100_000)))
    fields = gpd.GeoDataFrame(
        {"v": rng.random(2000)},
        geometry=shapely.buffer(shapely.points(x[:2000], y[:2000]), side / 4),
        crs=CRS,
    )
    region = gpd.GeoDataFrame(geometry=[shapely.box(*grid.bounds).centroid.buffer(14 * side)], crs=CRS)
    lonlat = raster.align(layers=heights, crs="EPSG:4326").grid

    def warped() -> Any:
        target = {"dst_transform": lonlat.transform, "dst_crs": lonlat.crs, "dst_nodata": np.nan}
        source = {"src_transform": grid.transform, "src_crs": CRS, "src_nodata": np.nan}
        return warp.reproject(
            read(heights),
            np.empty(lonlat.shape, "float32"),
            **source,
            **target,
            resampling=warp.Resampling.bilinear,
            num_threads=2,
        )

    def masked() -> Any:
        with rasterio.open(heights, num_threads="all_cpus") as file:
            return rasterio.mask.mask(file, region.geometry, crop=True)

    def sampled() -> Any:
        with rasterio.open(heights) as file:
            return list(file.sample(zip(x, y, strict=True)))

    def formula() -> Any:
        values = read(heights).astype(float)
        return np.where(read(cover) > 3, np.sqrt(values) * 2 + 1, np.nan)

    def focal_mean() -> Any:
        values, disk = read(heights).astype(float), np.hypot(*np.mgrid[-10:11, -10:11]) <= 10
        return signal.oaconvolve(np.nan_to_num(values), disk, "same") / signal.oaconvolve(
            np.isfinite(values), disk * 1.0, "same"
        )

    yield "align", warped, lambda: raster.align(layers=heights, crs="EPSG:4326").read()
    yield (
        "mosaic",
        lambda: rasterio.merge.merge([heights, beside]),
        lambda: raster.mosaic(tiles=[heights, beside]).read(),
    )
    yield "clip", masked, lambda: raster.clip(stack=heights, polygons=region).read()
    yield (
        "rasterize",
        lambda: features.rasterize(
            zip(fields.geometry, fields.v, strict=True),
            grid.shape,
            np.nan,
            transform=grid.transform,
            dtype="float64",
        ),
        lambda: raster.rasterize(table=fields, reference=heights, column="v").read(),
    )
    yield (
        "reclassify",
        lambda: (np.arange(256, dtype="uint8") // 3)[read(cover)],
        lambda: raster.reclassify(map=cover, classes={i: i // 3 for i in range(10)}).read(),
    )
    yield (
        "calc",
        formula,
        lambda: raster.calc(
            layers=[heights, cover], expression="where(cover > 3, sqrt(heights) * 2 + 1, nodata)"
        ).read(),
    )
    yield (
        "terrain",
        lambda: ls.surface.terrain(ls.load_raster(heights)),
        lambda: raster.terrain(map=heights, measures=["slope"]).read(),
    )
    yield "focal", focal_mean, lambda: raster.focal(map=heights, radius=300).read()
    yield (
        "distance",
        lambda: ndimage.distance_transform_edt(read(forest) == 0, 30),
        lambda: raster.distance(map=forest).read(),
    )
    yield (
        "zonal",
        lambda: ndimage.mean(read(heights), read(cover), range(10)),
        lambda: raster.zonal(stack=heights, zones=cover),
    )
    points = gpd.GeoDataFrame(geometry=shapely.points(x, y), crs=CRS)
    yield "100,000 points", sampled, lambda: sample.points(table=points, stack=heights)


def main() -> None:
    warnings.simplefilter("ignore")
    for side in (1000, 5000):
        heading(f"{side**2:,} cells")
        with TemporaryDirectory() as folder:
            for name, theirs, ours in cases(Path(folder), side):
                if name in (sys.argv[1:] or [name]):
                    row(name, timed(theirs, 3)[0], timed(ours, 3)[0])


if __name__ == "__main__":
    main()
