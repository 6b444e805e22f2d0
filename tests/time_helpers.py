"""Small data sets with time steps, on the UTM grid of the other helpers."""

import numpy as np
import pandas as pd
import rioxarray  # noqa: F401
import shapely
import xarray as xr
from helpers import UTM, shapes_of

DAYS = pd.date_range("2012-01-01", "2012-03-31")


def weather(times=DAYS, shape=(6, 8), seed=0):
    """The variables temp and rain at each time, and a height that has none."""
    rng = np.random.default_rng(seed)
    steps = {
        name: (("time", "y", "x"), rng.normal(10, 3, (len(times), *shape)).astype("float32"))
        for name in ("temp", "rain")
    }
    axes = {"y": 4_599_985 - 30.0 * np.arange(shape[0]), "x": 500_015 + 30.0 * np.arange(shape[1])}
    found = xr.Dataset(steps | {"height": (("y", "x"), rng.uniform(0, 9, shape))}, {"time": times, **axes})
    return found.rio.write_crs(UTM["crs"])


def store(dataset, path, **chunks):
    """Saves it with xarray, as netCDF or Zarr by the ending. Returns the path."""
    is_zarr = str(path).endswith(".zarr")
    dataset = dataset.copy()
    for array in dataset.data_vars.values():
        if chunks:
            sizes = [chunks.get(name, size) for name, size in array.sizes.items()]
            array.encoding["chunks" if is_zarr else "chunksizes"] = tuple(sizes)
    dataset.to_zarr(path, consolidated=False) if is_zarr else dataset.to_netcdf(path)
    return path


def visits(dataset, dates, seed=0):
    """A record for each date, at the centre of a random cell."""
    rng = np.random.default_rng(seed)
    x, y = (rng.choice(dataset[axis].to_numpy(), len(dates)) for axis in "xy")
    return shapes_of(shapely.points(x, y), UTM["crs"], day=dates)


def select_at(array, records, times, **options):
    """Gives each record's value by xarray alone."""
    places = {"x": records.geometry.x, "y": records.geometry.y, "time": times}
    indexers = {name: xr.DataArray(np.asarray(places[name]), dims="record") for name in array.dims}
    return array.sel(indexers, **options).to_numpy()
