"""Measures large maps: time and memory, threads and Dask, kills, reruns, and a million training records."""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import baseline
import numpy as np
import pandas as pd
import rasterio
from rasterio.windows import Window
from timing import TOOLBOX, arguments, command, timed
from workloads import regrowth

import toolbox as tb
from toolbox.tools import cv, ml

PREDICT = """
format: 1
inputs: {model: {model: fitted.model}, drivers: {stack: large.tif}}
nodes: {predict: {tool: ml.predict, inputs: {model: model, predictors: drivers}}}
outputs: {probability.tif: {from: predict.probability, cog: false}}
"""
FIT = """
format: 1
inputs: {drivers: {stack: large.tif}, target: {map: large.tif, band: 1}}
nodes:
  others: {tool: stack.select, inputs: {stack: drivers}, settings: {drop: [FIRST]}}
  fit: {tool: ml.fit, inputs: {predictors: others, target: target}, settings: {sample: 40000}}
outputs: {fitted.model: fit.model}
"""
BLOCK = 256
PARTS = "sizes", "layers", "dask", "kills", "records"


class Study:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder, self.graph, self.out = folder, folder / "graph.yaml", folder / "results"
        self.environment = {"TOOLBOX_CACHE": str(folder / "cache")}
        self.options = options
        regrowth.write(folder, options.side, options.records, options.seed)
        plots = pd.read_csv(folder / "train.csv")
        self.plots = plots.assign(fold=baseline.assign_folds(plots))
        self.fit(self.plots, baseline.NAMES, categorical=baseline.CATEGORICAL)
        with rasterio.open(folder / "predictors.tif") as source:
            self.cells, self.names, self.profile = source.read(), source.descriptions, source.meta

    def fit(self, plots: pd.DataFrame, columns: list[str], **settings) -> None:
        folds = cv.column(column="fold")
        fitted = ml.fit(
            table=plots,
            column="label",
            columns=columns,
            cv=folds,
            n_estimators=self.options.trees,
            **settings,
        )
        tb.save({self.folder / "fitted.model": fitted.model})

    def repeat(self, down: int, across: int, tiled: bool, is_empty: bool = False) -> float:
        """Writes the landscape so many times over, and gives the millions of cells."""
        side = self.options.side
        cells = np.full_like(self.cells, self.profile["nodata"]) if is_empty else self.cells
        profile = self.profile | {"height": side * down, "width": side * across, "count": len(cells)}
        layout = {"tiled": tiled, "compress": "zstd", "zstd_level": 1, "bigtiff": "yes"}
        with rasterio.open(
            self.folder / "large.tif", "w", **profile, **layout, num_threads="all_cpus"
        ) as file:
            file.descriptions = self.names
            for top in range(0, side * down, BLOCK):
                band = np.tile(cells[:, top % side : top % side + BLOCK], across)
                file.write(band, window=Window(0, top, side * across, BLOCK))
        return side * side * down * across / 1e6

    def forget(self, text: str = PREDICT) -> None:
        self.graph.write_text(text)
        for folder in (self.out, self.folder / "cache"):
            shutil.rmtree(folder, ignore_errors=True)

    def run(self, label: str, millions: float, *options: object, text: str | None = PREDICT) -> None:
        """Without a `text`, it finds the last run's cache and results."""
        if text:
            self.forget(text)
        seconds, megabytes, _ = command(TOOLBOX, "run", self.graph, *options, **self.environment)
        figures = f"{seconds:.1f} s | {seconds / millions:.3f} s | {megabytes / 1024:.2f} GB"
        print(f"| {millions:.3g} million | {label} | {figures} |", flush=True)

    def result(self) -> bytes:
        return b"".join(tb.read_stack(file).read().tobytes() for file in sorted(self.out.glob("*.tif")))


def sizes(study: Study) -> None:
    for times in (5, 16):
        for layout in ("tiles", "strips"):
            millions = study.repeat(times, times, layout == "tiles")
            study.run(layout, millions)
            if times == 16:
                study.run(f"{layout}, unchanged", millions, text=None)
                study.run(f"{layout}, fit of 40,000", millions, text=FIT.replace("FIRST", study.names[0]))
            if layout == "tiles":
                study.run("tiles, as a COG", millions, text=PREDICT.replace("false", "true"))
        study.run("tiles without data", study.repeat(times, times, True, is_empty=True))


def layers(study: Study) -> None:
    """Twenty shifted copies of each layer, of which the model uses all."""
    rng = np.random.default_rng(0)
    study.cells = np.concatenate([np.roll(study.cells, 37 * i, axis=2) for i in range(20)])
    study.names = [f"layer_{i}" for i in range(len(study.cells))]
    rows = pd.DataFrame(
        study.cells.reshape(200, -1).T[rng.choice(study.options.side**2, 2000)], columns=study.names
    )
    rows = rows.mask(rows == study.profile["nodata"]).dropna()
    label = rows["layer_0"].rank() + rows["layer_1"].rank() > len(rows)
    study.fit(rows.assign(label=label, fold=rng.integers(5, size=len(rows))), study.names)
    for tiled in (True, False):
        for down, across in ((1, 2), (1, 16)):
            study.run(f"200 layers, {'tiles' if tiled else 'strips'}", study.repeat(down, across, tiled))


def dask(study: Study) -> None:
    millions, program = study.repeat(8, 8, True), str(Path(sys.executable).with_name("dask"))
    study.run("one thread", millions, "--threads", 1)
    study.run("two threads, no cache", millions, "--threads", 2, "--no-cache")
    study.run("two threads", millions, "--threads", 2)
    expected, file = study.result(), study.folder / "scheduler.json"
    common = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        file,
    ]
    words = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [subprocess.Popen([program, *each, *common], stderr=subprocess.DEVNULL) for each in words]
    try:
        time.sleep(5)
        study.run("two Dask workers", millions, "--scheduler", json.loads(file.read_text())["address"])
    finally:
        for process in processes:
            process.kill()
    assert study.result() == expected


def kills(study: Study) -> None:
    """Each run is killed once, and then finished. Lost blocks are those computed twice."""
    study.repeat(3, 3, True)
    study.forget()
    words = [TOOLBOX, "run", study.graph]
    whole, expected = command(*words, **study.environment)[0], study.result()
    counting = (
        "import os, sys; from toolbox.cli import main; "
        "from toolbox.io.raster.geotiff.writing import GeoTiff as G; "
        "old = G.encode\ndef encode(self, block): os.write(2, b'.' * (len(self.layers) > 1)); "
        "return old(self, block)\nG.encode = encode; main()"
    )
    lost, blocks = [], (3 * study.options.side // BLOCK) ** 2
    for moment in (random.Random(seed).uniform(0, whole) for seed in range(study.options.kills)):
        study.forget()
        line = [sys.executable, "-c", counting, *words[1:]]
        options = {
            "env": os.environ | study.environment,
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.PIPE,
        }
        with subprocess.Popen(line, **options) as process:
            time.sleep(moment)
            process.kill()
            begun = process.stderr.read().count(b".")
        lost.append(begun + subprocess.run(line, check=True, **options).stderr.count(b".") - blocks)
        assert study.result() == expected and not list(study.out.glob(".*"))
    print(f"Killed {len(lost)} times within {whole:.1f} s, each time with the same result.")
    print(f"Of {blocks} blocks, lost: {lost}")


def records(study: Study) -> None:
    rng, columns = np.random.default_rng(0), study.names
    rows = pd.DataFrame(study.cells.reshape(len(columns), -1).T, columns=columns)
    rows = rows.mask(rows == study.profile["nodata"]).dropna().astype(float)
    for count in study.options.rule_records:
        training, new = (rows.sample(n, replace=True, random_state=rng) for n in (count, 100_000))
        training, new = (t + rng.normal(0, 0.02 * rows.std(), t.shape) for t in (training, new))
        building, found = timed(lambda training=training: ml.aoa(training=training))
        judging, _ = timed(lambda found=found, new=new: ml.aoa(rule=found.rule, table=new))
        print(f"{count:,} records: the rule takes {building:.2f} s, and 100,000 new rows {judging:.2f} s.")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--kills", type=int, default=20, help="how many runs are killed")
    parser.add_argument("--rule-records", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.set_defaults(side=1024, trees=100)
    options = parser.parse_args()
    if options.side % BLOCK:
        parser.error(f"--side must be a multiple of {BLOCK}, as the landscape is repeated in whole blocks.")
    print("| Cells | Case | Time | Per million cells | Peak |\n|---|---|---|---|---|")
    for part in options.parts:
        with TemporaryDirectory() as folder:
            globals()[part](Study(Path(folder), options))


if __name__ == "__main__":
    main()
