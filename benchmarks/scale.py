"""Measures how the time and memory of a prediction with support grow with the map, and with threads."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import rasterio
from rasterio.windows import Window
from timing import TOOLBOX, arguments, command, peer

import toolbox as tb
from toolbox.tools import cv, ml

GRAPH = """
format: 1
inputs: {model: {model: fitted.model}, drivers: {stack: large.tif}}
nodes: {predict: {tool: ml.predict, inputs: {model: model, predictors: drivers}}}
outputs: {probability.tif: predict.probability}
"""
SIDE = 1024


def repeat(small: Path, large: Path, times: int, tiled: bool) -> None:
    with rasterio.open(small) as source:
        cells, names = source.read(), source.descriptions
        profile = source.meta | {"height": SIDE * times, "width": SIDE * times}
    layout = {"tiled": tiled, "compress": "zstd", "zstd_level": 1, "bigtiff": "yes"}
    with rasterio.open(large, "w", **profile, **layout, num_threads="all_cpus") as file:
        file.descriptions = names
        for top in range(0, SIDE * times, 256):
            band = np.tile(cells[:, top % SIDE : top % SIDE + 256], times)
            file.write(band, window=Window(0, top, SIDE * times, 256))


def main() -> None:
    options = arguments(__doc__).parse_args()
    baseline = peer(options, "baseline")
    with TemporaryDirectory() as folder:
        data = Path(folder)
        peer(options, "regrowth").write(data, SIDE, options.records, options.seed)
        plots = pd.read_csv(data / "train.csv")
        fitted = ml.fit(
            table=plots.assign(fold=baseline.block_folds(plots)),
            column="label",
            columns=baseline.NAMES,
            categorical=baseline.CATEGORICAL,
            cv=cv.column(column="fold"),
            n_estimators=options.trees,
        )
        tb.save({data / "fitted.model": fitted.model})
        (data / "graph.yaml").write_text(GRAPH)
        print("| Cells | Layout | Threads | Time | Per million cells | Peak |\n|---|---|---|---|---|---|")
        for times, tiled, threads in (
            (5, True, 1),
            (5, True, 2),
            (5, False, 2),
            (15, True, 2),
            (15, False, 2),
        ):
            repeat(data / "predictors.tif", data / "large.tif", times, tiled)
            seconds, megabytes, _ = command(TOOLBOX, "run", data / "graph.yaml", "--threads", threads)
            millions = (SIDE * times) ** 2 / 1e6
            print(
                f"| {millions:.0f} million | {'tiles' if tiled else 'strips'} | {threads} | {seconds:.1f} s "
                f"| {seconds / millions:.2f} s | {megabytes / 1024:.2f} GB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
