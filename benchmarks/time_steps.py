"""Compares sampling by date with xarray's vectorised `sel`, and times a prediction for each step.

Each job has its own process. The clock starts after the imports, and includes opening the file.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import rioxarray  # noqa: F401
import xarray as xr
import zarr  # noqa: F401
from timing import arguments, command

import toolbox as tb
from toolbox.tools import ml, sample

CRS = "EPSG:32633"
STORES = {
    "netCDF, a chunk a day": ("days.nc", lambda side: {"chunksizes": (1, side, side), "zlib": True}),
    "netCDF, not chunked": ("plain.nc", lambda side: {"contiguous": True}),
    "Zarr, chunks of 73 x 32 x 32": ("cubes.zarr", lambda side: {"chunks": (73, 32, 32)}),
}


def make_weather(steps: int, side: int, seed: int) -> xr.Dataset:
    rng, axis = np.random.default_rng(seed), 1000.0 * np.arange(side)
    temp = rng.standard_normal((steps, side, side), np.float32).round(2)
    return xr.Dataset(
        {"temp": (("time", "y", "x"), temp), "height": (("y", "x"), rng.random((side, side), np.float32))},
        {"time": pd.date_range("2001-01-01", periods=steps), "y": 5e6 - axis, "x": 4e5 + axis},
    ).rio.write_crs(CRS)


def draw_records(weather: xr.Dataset, count: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.choice(weather[name].to_numpy(), count) for name in ("time", "y", "x")})


def locate(records: pd.DataFrame) -> gpd.GeoDataFrame:
    return gpd.GeoDataFrame(records[["time"]], geometry=gpd.points_from_xy(records.x, records.y), crs=CRS)


def select(path: str, records: pd.DataFrame, **options: Any) -> Any:
    with xr.open_dataset(path, **options) as weather:
        indexers = {name: xr.DataArray(records[name].to_numpy(), dims="record") for name in records}
        return weather.temp.sel(indexers, method="nearest").to_numpy()


def sample_dates(path: str, records: pd.DataFrame) -> Any:
    layers = tb.read_stack(path, variable="temp")
    return sample.points(table=locate(records), stack=layers, time="time").temp.to_numpy()


def predict(path: str, records: pd.DataFrame) -> Any:
    table = sample.points(table=locate(records), stack=path, time="time")
    model = ml.fit(
        table=table.assign(growth=table.temp + table.height), column="growth", n_estimators=50
    ).model
    tb.save({Path(path).with_name("growth.nc"): ml.predict(model=model, predictors=path).map})
    return table.temp.to_numpy()


JOBS: dict[str, Callable[[str, pd.DataFrame], Any]] = {
    "sel": select,
    "sel with dask": lambda path, records: select(path, records, chunks={}),
    "toolbox": sample_dates,
    "predict": predict,
}


def count_bytes_read() -> int:
    return int(Path("/proc/self/io").read_text().split()[1])


def run_job(job: str, path: str, records: str) -> None:
    """A first call on a tiny store does the imports that are put off."""
    table = pd.read_parquet(records)
    if job != "predict":
        JOBS[job](str(Path(path).with_stem("tiny")), pd.read_parquet(Path(records).with_stem("tiny")))
    before, started = count_bytes_read(), time.process_time()
    values = JOBS[job](path, table)
    print(time.process_time() - started, (count_bytes_read() - before) / 2**20, values.astype(float).sum())


def measure(job: str, path: Path, records: Path) -> tuple[str, float]:
    """Gives a cell of the table, and the sum of the values."""
    _, peak, printed = command(sys.executable, "-W", "ignore", __file__, "--job", job, path, records)
    seconds, read, total = map(float, printed.split())
    return f"{seconds:.2f} s, {read:.0f} MB read, peak {peak:.0f} MB", total


def store(weather: xr.Dataset, path: Path, encoding: dict[str, Any]) -> None:
    weather = weather.copy()
    weather.temp.encoding |= encoding
    weather.to_zarr(path, mode="w", consolidated=False) if path.suffix == ".zarr" else weather.to_netcdf(path)


def main(folder: Path, steps: int, side: int, count: int, seed: int) -> None:
    weather, records = make_weather(steps, side, seed), folder / "records.parquet"
    tiny = make_weather(2, 2, seed)
    draw_records(tiny, 2, seed).to_parquet(records.with_stem("tiny"))
    spreads = {
        "everywhere": weather,
        "one corner, in summers": weather.isel(x=slice(32), y=slice(32)).sel(
            time=weather.time.dt.season == "JJA"
        ),
    }
    print(f"CPU time for {count:,} records from {steps:,} steps of {side} x {side} cells\n")
    print("| Store | Records | sel | sel with dask | Toolbox |\n|---|---|---|---|---|")
    for title, (name, make_encoding) in STORES.items():
        store(weather, path := folder / name, make_encoding(side))
        store(tiny, path.with_stem("tiny"), {})
        size = sum(file.stat().st_size for file in [path, *path.rglob("*")]) / 2**20
        for spread, part in spreads.items():
            draw_records(part, count, seed).to_parquet(records)
            cells, totals = zip(*(measure(job, path, records) for job in list(JOBS)[:3]), strict=True)
            assert len(set(totals)) == 1
            print(f"| {title} ({size:.0f} MB) | {spread} | {' | '.join(cells)} |", flush=True)
    year = make_weather(365, 2 * side, seed)
    store(year, path := folder / "year.nc", {})
    draw_records(year, 2000, seed).to_parquet(records)
    print(f"\n365 maps of {2 * side} x {2 * side} cells with support: {measure('predict', path, records)[0]}")


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.set_defaults(side=128, records=100_000)
    parser.add_argument("--steps", type=int, default=3650)
    parser.add_argument("--job", nargs=3, help="runs one job: its name, the store and the records")
    given = parser.parse_args()
    if given.job:
        run_job(*given.job)
    else:
        with TemporaryDirectory() as scratch:
            main(Path(scratch), given.steps, given.side, given.records, given.seed)
