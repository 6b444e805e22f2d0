import numpy as np

from cases.common import BOTH_SIZES, case, floats, read, save, table, write

MAP = "a.tif: it"


@case("raster.align", 'inputs: {layers: heights}, settings: {crs: "EPSG:4326", method: bilinear}', MAP)
def _():
    from rasterio import transform, warp

    cells, grid = read("heights")
    bounds = transform.array_bounds(*cells.shape[1:], grid["transform"])
    to, *size = warp.calculate_default_transform(grid["crs"], 4326, *cells.shape[:0:-1], *bounds)
    warped, _ = warp.reproject(
        cells[0].astype("float32").filled(np.nan), np.empty(size[::-1], "float32"), grid["transform"],
        src_crs=grid["crs"], src_nodata=np.nan, dst_transform=to, dst_crs=4326, dst_nodata=np.nan,
        resampling=warp.Resampling.bilinear, num_threads=2,
    )  # fmt: skip
    write(warped, {"crs": 4326, "transform": to})


@case("raster.mosaic", "inputs: {tiles: [heights, beside]}", MAP)
def _():
    from rasterio.merge import merge

    cells, transform = merge(["heights.tif", "beside.tif"])
    write(cells, {"transform": transform})


@case("raster.clip", "inputs: {stack: drivers, polygons: region}", MAP)
def _():
    import geopandas
    import rasterio.mask

    with rasterio.open("drivers.tif", num_threads="all_cpus") as file:
        cells, transform = rasterio.mask.mask(file, geopandas.read_file("region.gpkg").geometry, crop=True)
    write(cells, {"transform": transform})


@case("raster.rasterize", "inputs: {table: fields, reference: heights}, settings: {column: value}", MAP)
def _():
    import geopandas
    import rasterio.features

    fields = geopandas.read_file("fields.gpkg")
    with rasterio.open("heights.tif") as file:
        shapes, grid = zip(fields.geometry, fields.value, strict=True), {"transform": file.transform}
        write(rasterio.features.rasterize(shapes, file.shape, np.nan, dtype="float32", **grid), grid)


@case("raster.reclassify", "inputs: {map: cover}, settings: {classes: {0: 5, 1: 7}}", MAP)
def _():
    cells, grid = read("cover")
    write(np.array([5, 7, *range(2, 256)], "uint8")[cells.data], grid)


@case(
    "raster.calc",
    (
        'inputs: {layers: [heights, cover]}, settings: {expression: "where(cover > 0, sqrt(abs(heights)) * '
        '2 + 1, nodata)"}'
    ),
    MAP,
)
def _():
    heights, grid = floats("heights")
    write(np.where(read("cover")[0].filled(0) > 0, np.sqrt(abs(heights)) * 2 + 1, np.nan), grid)


@case("raster.terrain", "inputs: {map: heights}, settings: {measures: [slope]}", MAP)
def _():
    from landschaft import surface

    heights, grid = floats("heights")
    write(
        surface.terrain(heights[0], extent=(0, 30 * heights.shape[2], 0, 30 * heights.shape[1])).values, grid
    )


@case("raster.focal", "inputs: {map: heights}, settings: {radius: 300}", MAP)
def _():
    from scipy.signal import oaconvolve

    ((heights,), grid), disk = floats("heights"), (np.hypot(*np.mgrid[-10:11, -10:11]) <= 10) * 1.0
    sums, counts = (oaconvolve(part, disk, "same") for part in (np.nan_to_num(heights), np.isfinite(heights)))
    write(np.where(np.isnan(heights), np.nan, sums / counts.clip(0.5)), grid)


@case("raster.distance", "inputs: {map: forest}", MAP)
def _():
    from scipy.ndimage import distance_transform_edt

    (forest,), grid = read("forest")
    write(np.ma.MaskedArray(distance_transform_edt(forest.data != 1, 30), forest.mask), grid)


@case("raster.zonal", "inputs: {stack: heights, zones: cover}", "a.csv: it")
def _():
    zones, heights = (read(name)[0].compressed() for name in ("cover", "heights"))
    save({"cells": (cells := np.bincount(zones)), "mean": np.bincount(zones, heights) / cells})


@case("raster.healpix", "inputs: {stack: heights}, settings: {depth: 15}", "a.zarr: it")
def _():
    import shutil
    import warnings

    from archives import archive_with_script

    shutil.rmtree("peer.zarr", ignore_errors=True)
    with warnings.catch_warnings(action="ignore"):
        archive_with_script("heights.tif", "peer.zarr", "15")


@case("stack.of", "inputs: {layers: {a: heights, b: heights}}", MAP, BOTH_SIZES)
def _():
    cells, grid = read("heights")
    write(np.concatenate([cells.data, cells.data]), grid)


@case("stack.select", "inputs: {stack: drivers}, settings: {keep: [p00, p02]}", MAP)
def _():
    import rasterio

    with rasterio.open("drivers.tif", num_threads="all_cpus") as file:
        write(file.read([1, 3]), {"transform": file.transform})


@case("stack.rename", "inputs: {stack: drivers}, settings: {names: {p00: a}}", MAP, BOTH_SIZES)
def _():
    cells, grid = read("drivers")
    write(cells.data, grid)


@case("stack.replace", "inputs: {stack: drivers, layers: {p01: heights}}", MAP, BOTH_SIZES)
def _():
    cells, grid = read("drivers")
    cells.data[1] = read("heights")[0].data[0]
    write(cells.data, grid)


@case("stack.reduce", "inputs: {stack: drivers}", MAP)
def _():
    cells, grid = read("drivers")
    write(np.ma.MaskedArray(cells.data.mean(axis=0, dtype=float), cells.mask.any(axis=0)), grid)


@case("stack.pca", "inputs: {stack: drivers}, settings: {components: 2}", "a.tif: it.components")
def _():
    from sklearn.decomposition import PCA

    from cases.common import complete_cells, spread

    rows, known, grid = complete_cells()
    rows = rows / rows.std(axis=0, dtype=float)
    write(spread(PCA(2, svd_solver="covariance_eigh").fit_transform(rows), known), grid)


@case(
    "stack.persistence",
    "inputs: {stack: years}, settings: {earlier: [0], later: [1], years_before: 2, years_after: 2}",
    "a.tif: it.year",
    BOTH_SIZES,
)
def _():
    cells, grid = read("years")
    old, new = cells.data == 0, cells.data == 1
    changes = old[:-3] & old[1:-2] & new[2:-1] & new[3:]
    write(np.where(changes.any(axis=0), 2002 + changes.argmax(axis=0), 0).astype("uint16"), grid)


@case("sample.points", "inputs: {table: rows, stack: heights}", "a.csv: it")
def _():
    rows, ((cells,), grid) = table("rows"), read("heights")
    column, row = ~grid["transform"] @ (rows.x.to_numpy(), rows.y.to_numpy())
    save(rows.assign(heights=cells.data[row.astype(int), column.astype(int)]))


def _drawn(cells, grid, drawn):
    row, column = np.divmod(drawn, cells.shape[2])
    x, y = grid["transform"] @ (column + 0.5, row + 0.5)
    save({"x": x, "y": y, **{f"p{i}": layer[row, column] for i, layer in enumerate(cells.data)}})


@case("sample.background", "inputs: {stack: drivers}", "a.csv: it")
def _():
    cells, grid = read("drivers")
    _drawn(
        cells,
        grid,
        np.random.default_rng(1).choice(np.flatnonzero(~cells.mask.any(axis=0)), 10_000, replace=False),
    )


@case("sample.cells", "inputs: {stack: drivers, target: cover}, settings: {design: balanced}", "a.csv: it")
def _():
    (cells, grid), (cover,), rng = read("drivers"), read("cover")[0], np.random.default_rng(1)
    known = ~cells.mask.any(axis=0) & ~cover.mask
    classes = np.flatnonzero(np.bincount(cover.data[known]))
    strata = (np.flatnonzero(known & (cover.data == each)) for each in classes)
    _drawn(
        cells,
        grid,
        np.concatenate([rng.choice(each, 10_000 // len(classes), replace=False) for each in strata]),
    )
