"""Times a figure of a map, as a whole process, beside a plain script with rasterio and matplotlib."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from affine import Affine
from timing import TOOLBOX, arguments, command, heading, row

GRAPH = """format: 1
inputs: {carbon: {map: carbon.tif}}
nodes: {figure: {tool: report.map, inputs: {map: carbon}}}
outputs: {carbon.png: figure}
"""
# With `most`, it reads no more cells than the figure has pixels, and so may miss the extremes.
PEER = """
import sys, matplotlib, rasterio
matplotlib.use("agg")
from matplotlib import pyplot
from matplotlib_scalebar.scalebar import ScaleBar

folder, most = sys.argv[1], int(sys.argv[2])
with rasterio.open(f"{folder}/carbon.tif", num_threads="all_cpus") as file:
    cells = file.read(1, masked=True, out_shape=tuple(min(side, most) for side in file.shape))
    west, south, east, north = file.bounds
figure, axes = pyplot.subplots(figsize=(170 / 25.4, 190 / 25.4), layout="constrained")
image = axes.imshow(cells, extent=(west, east, south, north), interpolation="nearest")
figure.colorbar(image, orientation="horizontal", fraction=0.03, label="carbon")
axes.add_artist(ScaleBar(1))
axes.annotate("N", (0.95, 0.15), (0.95, 0.05), "axes fraction", ha="center", arrowprops={})
figure.savefig(f"{folder}/peer.png", dpi=300)
"""


def write_map(path: Path, side: int, seed: int) -> None:
    rng, wave = np.random.default_rng(seed), np.sin(np.linspace(0, 20, side, dtype="float32"))
    place = {"crs": "EPSG:32618", "transform": Affine(10, 0, 450_000, 0, -10, 4_600_000)}
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "nodata": np.nan}
    with rasterio.open(path, "w", "GTiff", side, side, 1, dtype="float32", **place, **layout) as file:
        for top in range(0, side, 256):
            cells = 50 + 20 * np.outer(wave[top : top + 256], wave)
            cells += rng.random(cells.shape, "float32")
            file.write(cells.round(1), 1, window=((top, top + len(cells)), (0, side)))


def main() -> None:
    options = arguments(__doc__).parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_map(folder / "carbon.tif", options.side, options.seed)
        (folder / "graph.yaml").write_text(GRAPH)
        seconds, megabytes, _ = command(
            TOOLBOX, "run", folder / "graph.yaml", TOOLBOX_CACHE=f"{folder}/cache"
        )
        heading(f"A figure of {options.side**2:,} cells")
        for name, most in {"all cells": options.side, "a thinned read": 2000}.items():
            theirs = command(sys.executable, "-c", PEER, folder, most)
            row(f"Time, against {name}", theirs[0], seconds)
            row(f"Memory, against {name}", theirs[1] / 1024, megabytes / 1024, "GB")


if __name__ == "__main__":
    main()
