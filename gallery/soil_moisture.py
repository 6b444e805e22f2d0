"""Writes the generated data of the example soil-moisture."""

from pathlib import Path

import numpy as np

from toolbox.gallery.data import make_patchy_field
from toolbox.io import read_stack, save

_SHAPE, _CELL, _CRS = (70, 90), 100.0, "EPSG:32633"
_PROBES, _READINGS = 45, 3000


def write_soil_moisture(folder: Path) -> None:
    """Soil is wet after rain, in cool weather, on clay and in valleys. The last July brings a heat wave."""
    import pandas as pd
    import xarray as xr

    rng, weeks = np.random.default_rng(2), pd.date_range("2021-01-04", "2023-09-25", freq="7D")
    height, clay, *patterns = (make_patchy_field(rng, _SHAPE, size) for size in (9, 5, 14, 14, 14))
    height, clay = 320 + 70 * height, np.clip(24 + 7 * clay, 3, None)
    season = -np.cos(2 * np.pi * (weeks.day_of_year.to_numpy() - 15) / 365)
    heat = 10 * np.exp(-(((weeks - pd.Timestamp("2023-07-17")).days.to_numpy() / 12) ** 2))
    warmth = (10 + 9 * season + rng.normal(0, 1.5, len(weeks)) + heat)[:, None, None] - (height - 320) / 60
    showers = np.tensordot(rng.normal(0, 0.15, (len(weeks), len(patterns))), patterns, 1)
    rain = (rng.gamma(4, 4, len(weeks)) / (1 + heat / 4))[:, None, None] * np.exp(showers)
    moisture = 20 + 0.45 * clay - 0.6 * warmth + 7 * np.tanh(rain / 20) - (height - 320) / 40

    y, x = 5_407_000 - _CELL * (np.arange(_SHAPE[0]) + 0.5), 450_000 + _CELL * (np.arange(_SHAPE[1]) + 0.5)
    variables = {
        "warmth": (warmth, "degC"),
        "rain": (rain, "mm"),
        "height": (height, "m"),
        "clay": (clay, "%"),
    }
    layers = {
        name: (("time", "y", "x")[-values.ndim :], values.round(1).astype("float32"), {"units": units})
        for name, (values, units) in variables.items()
    }
    dataset = xr.Dataset(layers, {"time": weeks, "y": y, "x": x})
    save({folder / "drivers.nc": read_stack(dataset, crs=_CRS)})

    # The probes were read in the first two years, each time within three days of a step.
    probe, week = np.divmod(np.sort(rng.choice(_PROBES * 103, _READINGS, replace=False)), 103)
    row, column = (rng.integers(0, side, _PROBES)[probe] for side in _SHAPE)
    readings = {
        "probe": [f"P{number + 1:02}" for number in probe],
        "day": weeks[week] + pd.to_timedelta(rng.integers(-3, 4, _READINGS), "D"),
        "x": x[column],
        "y": y[row],
        "moisture": (moisture[week, row, column] + rng.normal(0, 1, _READINGS)).round(1),
    }
    save({folder / "readings.csv": pd.DataFrame(readings)})
