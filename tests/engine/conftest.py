import json
import subprocess
import sys
import time

import pytest
from helpers import carbon_plots, landscape, write_raster

import toolbox as tb

GRAPH = """
format: 1
inputs:
  plots: {table: plots.csv, x: x, y: y, crs: "EPSG:32618"}
  drivers: {stack: drivers.tif}
nodes:
  records: {tool: sample.points, inputs: {table: plots, stack: drivers}}
  folds: {tool: cv.random, settings: {k: 3}}
  fit:
    tool: ml.fit
    inputs: {table: records, cv: folds}
    settings: {column: carbon, columns: [height, rain, soil], n_estimators: 10}
  predict: {tool: ml.predict, inputs: {model: fit.model, predictors: drivers}}
outputs:
  carbon.tif: predict.map
"""


class Study:
    """A graph with its data, in a folder of its own."""

    def __init__(self, folder, shape):
        self.folder, self.graph, self.out = folder, folder / "graph.yaml", folder / "results"
        layers = {name: layer.astype("float32") for name, layer in landscape(shape=shape).items()}
        write_raster(folder / "drivers.tif", layers, tiled=True)
        plots = carbon_plots(layers, 300)
        row = plots.index // shape[1]
        plots.assign(site=row % 7)[["x", "y", "carbon", "site"]].to_csv(folder / "plots.csv", index=False)
        self.graph.write_text(GRAPH)

    def edit(self, old, new):
        assert old in self.graph.read_text()
        self.graph.write_text(self.graph.read_text().replace(old, new))

    def add(self, nodes="", outputs=""):
        self.edit("outputs:\n", f"  {nodes}\noutputs:\n  {outputs}\n")

    def run(self, out=None, **options):
        """Gives the record of the run."""
        tb.run(self.graph, out or self.out, **options)
        return json.loads(((out or self.out) / "run.json").read_text())

    def start(self, *options, **keywords):
        words = [sys.executable, "-m", "toolbox", "run", self.graph, *options]
        return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **keywords)

    def wait_for_blocks(self, process, more_than=0):
        """Gives the bytes of the finished blocks."""
        while (size := sum(f.stat().st_size for f in self.out.glob(".unfinished-*/*/*.log"))) <= more_than:
            assert process.poll() is None, process.communicate()
            time.sleep(0.002)
        return size

    def contents(self, out=None):
        files = (file for file in (out or self.out).iterdir() if file.is_file() and file.name != "run.json")
        return {
            f.name: tb.read_stack(f).read().tobytes() if f.suffix == ".tif" else f.read_bytes() for f in files
        }

    def fresh_contents(self):
        self.run(self.folder / "fresh", cache=False)
        return self.contents(self.folder / "fresh")


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path, (300, 520))


@pytest.fixture
def large_study(tmp_path):
    study = Study(tmp_path, (1500, 1500))
    study.edit("n_estimators: 10", "n_estimators: 150")
    return study
