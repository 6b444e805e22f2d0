"""Times a HEALPix archive beside a script on healpix-geo and pandas, and netCDF and Zarr beside xarray.

Each job is a process of its own, from the GeoTIFF to the saved files. `--side 15812` gives 250 million cells.
"""

import resource
import sys
import warnings
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from affine import Affine
from timing import arguments, command, heading, row

GRIDS = {
    "30 m in UTM": ("EPSG:32633", Affine(30, 0, 260_000, 0, -30, 5_500_000)),
    "100 m in LAEA": ("EPSG:3035", Affine(100, 0, 3_600_000, 0, -100, 3_600_000)),
    "lon/lat": ("EPSG:4326", Affine(1 / 3600, 0, 10, 0, -1 / 3600, 50)),
}
ROWS = 1024


def write_map(path: Path, side: int, grid: str, is_tiled: bool, seed: int) -> None:
    """A smooth field with noise, in which lakes have no value."""
    rng, (crs, transform) = np.random.default_rng(seed), GRIDS[grid]
    profile = {"count": 1, "dtype": "float32", "nodata": np.nan, "compress": "deflate", "zlevel": 1}
    with rasterio.open(
        path, "w", "GTiff", side, side, crs=crs, transform=transform, tiled=is_tiled, bigtiff="yes", **profile
    ) as file:
        file.descriptions = ["carbon"]
        for top in range(0, side, ROWS):
            field = np.sin(np.arange(top, min(top + ROWS, side))[:, None] / 300) * np.cos(
                np.arange(side) / 400
            )
            values = np.where(field > 0.9, np.nan, 50 + 20 * field + rng.normal(size=field.shape)).round(1)
            file.write(values.astype("float32"), 1, window=((top, top + len(field)), (0, side)))


def archive_with_script(source: str, target: str, depth: str) -> None:
    import pandas as pd
    import pyproj
    from healpix_geo.nested import lonlat_to_healpix

    parts = []
    with rasterio.open(source) as file:
        to_lonlat, place = pyproj.Transformer.from_crs(file.crs, 4326, always_xy=True), file.transform
        for top in range(0, file.height, ROWS):
            values = file.read(1, window=((top, min(top + ROWS, file.height)), (0, file.width)))
            rows, columns = np.nonzero(~np.isnan(values))
            x, y = place.c + place.a * (columns + 0.5), place.f + place.e * (top + rows + 0.5)
            if file.crs.is_geographic:
                edges = place.f + place.e * np.arange(top, top + len(values) + 1)
                boxes = (([0, place.a, place.a, 0], [a, a, b, b]) for a, b in pairwise(edges))
                geod = pyproj.Geod(ellps="WGS84")
                area = np.abs([geod.polygon_area_perimeter(*box)[0] for box in boxes])[rows]
            else:
                (x, y), area = to_lonlat.transform(x, y), np.full(len(x), place.a**2)
            ids = lonlat_to_healpix(x, y, int(depth), ellipsoid="WGS84")
            cells = pd.DataFrame({"carbon_total": values[rows, columns] * area, "carbon_area": area})
            parts.append(cells.groupby(ids).sum())
    table = pd.concat(parts).groupby(level=0).sum()
    for level in range(int(depth), -1, -1):
        whole = table.assign(carbon_mean=table.carbon_total / table.carbon_area).rename_axis("cell_ids")
        whole.to_xarray().to_zarr(target, group=str(level), mode="a", consolidated=False)
        table = table.groupby(table.index.to_numpy() >> 2).sum()


def archive_with_toolbox(source: str, target: str, depth: str) -> None:
    import toolbox as tb
    from toolbox.tools import raster

    tb.save({target: raster.healpix(stack=source, depth=int(depth))})


def save_with_xarray(source: str, target: str) -> None:
    import rioxarray

    data = rioxarray.open_rasterio(source, masked=True).squeeze(drop=True).to_dataset(name="carbon")
    if target.endswith(".nc"):
        data.to_netcdf(target, encoding={"carbon": {"zlib": True, "complevel": 1, "chunksizes": (256, 256)}})
    else:
        data.to_zarr(target, encoding={"carbon": {"chunks": (256, 256)}})


def save_with_toolbox(source: str, target: str) -> None:
    import toolbox as tb

    tb.save({target: tb.read_map(source)})


def run(job: Callable[..., None], *words: object) -> tuple[float, float, float]:
    """The seconds, CPU seconds and peak megabytes of a job in a process of its own."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, peak, _ = command(sys.executable, __file__, "--job", job.__name__, *words)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak


def report(name: str, theirs: tuple[float, ...], ours: tuple[float, ...]) -> None:
    for figure, unit, slow, fast in zip(
        ("time", "CPU", "memory"), ("s", "s", "MB"), theirs, ours, strict=True
    ):
        row(f"{name}, {figure}", slow, fast, unit)


def compare_archives(source: Path, name: str, depth: int, has_peer: bool) -> None:
    import xarray as xr

    with TemporaryDirectory(dir=source.parent) as folder:
        paths = Path(folder, "peer.zarr"), Path(folder, "ours.zarr")
        ours = run(archive_with_toolbox, source, paths[1], depth)
        if not has_peer:
            print(f"| {name} | | {ours[0]:.3g} s, {ours[1]:.3g} s of CPU, {ours[2]:.0f} MB | |", flush=True)
            return
        report(name, run(archive_with_script, source, paths[0], depth), ours)
        for level in (depth, 0):
            peer, found = (
                xr.open_zarr(path, group=str(level), consolidated=False, chunks=None) for path in paths
            )
            np.testing.assert_array_equal(found.cell_ids, peer.cell_ids)
            np.testing.assert_allclose(found.carbon_total, peer.carbon_total, rtol=1e-6)


def main() -> None:
    parser = arguments(__doc__)
    parser.set_defaults(side=15_812)
    parser.add_argument("--depth", type=int, default=15)
    parser.add_argument("--grids", nargs="+", choices=GRIDS, default=list(GRIDS))
    parser.add_argument("--striped", action="store_true", help="store the map in rows, not in tiles")
    parser.add_argument("--alone", action="store_true", help="run only the toolbox's archives")
    options = parser.parse_args()
    heading(f"{options.side**2:,} cells")
    with TemporaryDirectory() as folder:
        source = Path(folder, "carbon.tif")
        for grid in options.grids:
            write_map(source, options.side, grid, not options.striped, options.seed)
            compare_archives(source, f"Depth {options.depth}, {grid}", options.depth, not options.alone)
        for ending in () if options.alone else (".nc", ".zarr"):
            theirs = run(save_with_xarray, source, Path(folder, f"peer{ending}"))
            report(
                f"Saving as {ending}", theirs, run(save_with_toolbox, source, Path(folder, f"ours{ending}"))
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--job"]:
        warnings.simplefilter("ignore")
        globals()[sys.argv[2]](*sys.argv[3:])
    else:
        main()
