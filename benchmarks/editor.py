"""Times the editor in Chromium: the first tile of a huge map, cancelling, and dragging in a big graph."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from playwright.sync_api import Page, sync_playwright
from timing import TOOLBOX, arguments, timed
from workloads import regrowth

NODES = 200
GRAPH = """
format: 1
inputs:
  plots: {{table: train.csv, x: x, y: y, crs: "EPSG:32618"}}
  drivers: {{stack: huge.tif}}
nodes:
  fit:
    tool: ml.fit
    inputs: {{table: plots}}
    settings: {{column: label, categorical: [lc, biome], n_estimators: {trees}}}
  aoa: {{tool: ml.aoa, inputs: {{model: fit.model}}}}
  predict: {{tool: ml.predict, inputs: {{model: fit.model, predictors: drivers, rule: aoa.rule}}}}
"""
FRAMES = (
    "window.frames_ = []; (function tick(t) { frames_.push(t); requestAnimationFrame(tick) "
    "})(performance.now())"
)


def write_huge(data: Path, side: int) -> None:
    """The workload's map, repeated."""
    with rasterio.open(data / "predictors.tif") as small:
        profile = small.profile | {"height": side, "width": side, "zlevel": 1, "bigtiff": "yes"}
        with rasterio.open(data / "huge.tif", "w", **profile, num_threads="all_cpus") as huge:
            huge.descriptions = small.descriptions
            for band in small.indexes:
                huge.write(np.pad(small.read(band), (0, side - small.width), "symmetric"), band)


@contextmanager
def opened(page: Page, graph: Path) -> Iterator[None]:
    environment = os.environ | {"TOOLBOX_CACHE": str(graph.parent / "cache")}
    command = [TOOLBOX, "edit", graph, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            page.goto(server.stdout.readline().split()[-1])
            page.locator(".part").first.wait_for()
            yield
        finally:
            server.kill()


def first_tile(page: Page, side: int) -> None:
    page.get_by_role("button", name="Run all").click()
    page.get_by_text("Growing trees").wait_for()
    page.get_by_role("button", name="Cancel").click()
    print(f"Cancel: {timed(page.get_by_text('Cancelled').wait_for)[0]:.2f} s")
    page.get_by_role("button", name="Run all").click()
    page.get_by_text("Done in").first.wait_for(timeout=300_000)  # the page then opens the prediction
    started = time.perf_counter()
    for what, script in {
        "First tile": "document.querySelector('.leaflet-tile-loaded')",
        "All tiles in view": "!document.querySelector('.leaflet-tile:not(.leaflet-tile-loaded)')",
    }.items():
        page.wait_for_function(f"() => {script}", timeout=120_000)
        print(f"{what} of {side**2:,} cells, from opening it: {time.perf_counter() - started:.2f} s")


def drag(page: Page) -> None:
    box = page.locator('[data-id="n100"] strong').bounding_box()
    page.mouse.move(box["x"] + 2, box["y"] + 1)
    page.mouse.down()
    page.evaluate(FRAMES)
    page.mouse.move(box["x"] + 200, box["y"] + 100, steps=180)
    gaps = np.diff(page.evaluate("frames_"))[2:]
    page.mouse.up()
    checked = timed(page.get_by_text("not saved").wait_for)[0]
    print(
        f"Dragging among {NODES} nodes, all in view: {1000 / gaps.mean():.0f} frames a second, 95% within "
        f"{np.quantile(gaps, 0.95):.0f} ms. The edit is stored and checked {checked:.2f} s later."
    )


def many_nodes() -> str:
    lines = ["format: 1", "inputs: {plots: {table: train.csv}}", "nodes:"]
    for i in range(NODES):
        fit = {
            "tool": "ml.fit",
            "inputs": {"table": f"n{i - 1}.table" if i % 20 else "plots"},
            "settings": {"column": "label"},
        }
        predict = {"tool": "ml.predict", "inputs": {"model": f"n{i - 1}.model", "table": "plots"}}
        lines.append(f"  n{i}: {json.dumps(predict if i % 2 else fit)}")
    return "\n".join(lines)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--large-side", type=int, default=10_000, help="of the map that is previewed")
    options = parser.parse_args()
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        data = Path(folder)
        regrowth.write(data, options.side, options.records, options.seed)
        write_huge(data, options.large_side)
        (data / "huge.yaml").write_text(GRAPH.format(trees=options.trees))
        (data / "many.yaml").write_text(many_nodes())
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        measures = {"huge.yaml": lambda page: first_tile(page, options.large_side), "many.yaml": drag}
        for graph, measure in measures.items():
            page = browser.new_page(viewport={"width": 1920, "height": 1080})
            with opened(page, data / graph):
                measure(page)
            page.close()


if __name__ == "__main__":
    main()
