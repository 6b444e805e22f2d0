"""Times the compiling of each kernel, which happens once on a machine, when a job first needs it."""

import warnings
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import baseline
import numba
import numpy as np
import pandas as pd
from numba.core import event
from workloads import regrowth

import toolbox as tb
from toolbox.tools import cv, geostat, ml, raster, sample


def use_every_kernel(folder: Path) -> None:
    regrowth.write(folder, 200, 3000, 1)
    plots = tb.read_table(folder / "train.csv", x="x", y="y", crs="EPSG:32618")
    shared = {"table": plots, "column": "label", "columns": baseline.NAMES, "task": "values"}
    forest = ml.fit(**shared).model
    wide = pd.DataFrame(np.random.default_rng(0).random((3000, 64))).add_prefix("p")
    cover = tb.read_map(folder / "predictors.tif", band="lc", categorical=False)
    tables = [
        ml.predict(model=forest, table=plots, quantiles=[0.5]).table,
        ml.predict(model=ml.fit(**shared, method="gradient_boosting").model, table=plots).table,
        ml.predict(model=ml.fit(**shared, method="gam").model, table=plots).table,
        ml.aoa(training=wide[:2000], table=wide[2000:]).table,
        sample.thin(table=plots, distance=100),
        cv.split(table=plots, column="label", cv=cv.blocks(size=500, stratify=True)),
        geostat.variogram(table=plots, column="pc1"),
    ]
    maps = [raster.focal(map=cover, radius=100, statistic=each) for each in ("mean", "max", "majority")]
    maps.append(raster.distance(map=cover == cover.max()))
    print(f"{len(tables)} tables and {len([each.read() for each in maps])} maps use these kernels.\n")


def main() -> None:
    warnings.simplefilter("ignore", tb.ToolboxWarning)
    with TemporaryDirectory() as folder, event.install_recorder("numba:compile") as recorder:
        numba.config.CACHE_DIR = folder
        use_every_kernel(Path(folder))
    seconds: Counter[str] = Counter()
    depth = 0  # A kernel's helpers compile within it.
    for moment, each in recorder.buffer:
        depth -= each.is_end
        if depth == 0:
            seconds[each.data["dispatcher"].py_func.__name__] += moment if each.is_end else -moment
        depth += each.is_start
    print("| Kernel | Seconds |\n|---|---|")
    for name, took in [*seconds.most_common(), ("All", seconds.total())]:
        print(f"| {name} | {took:.1f} |")


if __name__ == "__main__":
    main()
