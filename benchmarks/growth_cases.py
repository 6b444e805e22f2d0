"""The jobs of growth.py. Each writes its inputs into the current folder, and checks its own result."""

import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
from affine import Affine

import toolbox as tb
from toolbox.tools import ml, raster, sample, stack

CRS, CELLS = "EPSG:32618", Affine(1, 0, 400_000, 0, -1, 4_600_000)
_STEP = "{tool: raster.calc, inputs: {layers: {v: %s}}, settings: {expression: v + 1}}"


class Case(NamedTuple):
    job: str
    sizes: tuple[int, ...]
    write: Callable[[int], Any]
    run: Callable[[int], str | None]


def create(path: str, height: int, width: int, dtype: Any, **profile: Any) -> Any:
    Path(path).parent.mkdir(exist_ok=True)
    profile = {"count": 1, "crs": CRS, "transform": CELLS, "compress": "deflate", "zlevel": 1} | profile
    return rasterio.open(path, "w", "GTiff", width, height, dtype=dtype, **profile)


def write_cells(path: str, cells: Any, **profile: Any) -> None:
    with create(path, *cells.shape, cells.dtype, **profile) as file:
        file.write(cells, 1)


def write_copies(count: int, side: int) -> None:
    write_cells("in/0.tif", np.ones((side, side), np.uint8), tiled=side > 256)
    for i in range(1, count):
        Path(f"in/{i}.tif").write_bytes(Path("in/0.tif").read_bytes())


def write_tiles(count: int) -> None:
    for i in range(count):
        corner = Affine.translation(64 * (i % 100), 64 * (i // 100))
        write_cells(f"in/{i}.tif", np.ones((64, 64), np.uint8), transform=CELLS * corner, nodata=0)


def join_tiles(count: int) -> None:
    tb.save({"out.tif": raster.mosaic(tiles=[f"in/{i}.tif" for i in range(count)])})


def sum_layers(count: int) -> None:
    assert stack.reduce(stack="in", statistic="sum").read().min() == count


def write_far_shapes(millions: int) -> None:
    """On an empty map of so many cells: two squares in opposite corners, and a sliver between them."""
    import geopandas as gpd
    import shapely

    side = math.isqrt(millions * 10**6)
    create("map.tif", side, side, "uint8", tiled=True, sparse_ok=True).close()
    squares = [shapely.box(*CELLS * (at, at + 10), *CELLS * (at + 10, at)) for at in (0, side - 10)]
    sliver = shapely.LineString([CELLS * (0, 0), CELLS * (side, side)]).buffer(1)
    for name, shape in {"parts": shapely.MultiPolygon(squares), "sliver": sliver}.items():
        gpd.GeoDataFrame(geometry=[shape], crs=CRS).to_file(f"{name}.gpkg")


def sample_shape(name: str, millions: int) -> str:
    return f"{len(sample.points(table=f'{name}.gpkg', stack='map.tif')):,} cells"


def sum_up_shape(name: str, millions: int) -> str:
    return f"{raster.zonal(polygons=f'{name}.gpkg', stack='map.tif', statistics=['sum'])['cells'][0]:,} cells"


def write_strips(columns: int) -> None:
    write_cells("in/0.tif", np.tile(np.arange(columns, dtype=np.float32) % 100, (256, 1)))
    for i in range(1, 50):
        os.link("in/0.tif", f"in/{i}.tif")


def save_strips(columns: int) -> None:
    tb.save({"out.tif": tb.read_stack("in")})


def write_classes(categories: int, zones: int) -> None:
    names = "".join(f"<Category>class {code}</Category>" for code in range(categories))
    band = f'<PAMRasterBand band="1"><CategoryNames>{names}</CategoryNames></PAMRasterBand>'
    write_cells(
        "cover.tif", np.random.default_rng(0).integers(categories, size=(2000, 2000), dtype=np.uint16)
    )
    Path("cover.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    along = np.arange(2000) * math.isqrt(zones) // 2000
    write_cells("zones.tif", (along[:, None] * 2000 + along).astype(np.int32))


def sum_up_classes(size: int) -> None:
    table = raster.zonal(stack="cover.tif", zones="zones.tif")
    assert table["cells"].sum() == 2000**2


def write_graph(steps: int) -> None:
    nodes = "".join(f"  n{i + 1}: {_STEP % f'n{i}'}\n" for i in range(steps))
    text = f"format: 1\ninputs:\n  n0: {{map: in/0.tif}}\nnodes:\n{nodes}outputs:\n  out.tif: n{steps}\n"
    Path("graph.yaml").write_text(text)


def write_scenarios(count: int) -> None:
    write_copies(count, 8)
    write_graph(1)


def run_scenarios(count: int) -> None:
    assert len(tb.run_each("graph.yaml", "n0", "in/*.tif")) == count


def write_chain(steps: int) -> None:
    write_copies(1, 512)
    write_graph(steps)


def call_chain(steps: int) -> None:
    value = tb.read_map("in/0.tif")
    for _ in range(steps):
        value = raster.calc(layers={"v": value}, expression="v + 1")
    assert value.read().min() == steps + 1


def run_chain(steps: int) -> None:
    assert tb.read_map(tb.run("graph.yaml").files[0]).read().min() == steps + 1


def make_records(count: int, predictors: int) -> Any:
    import pandas as pd

    table = pd.DataFrame(np.random.default_rng(0).normal(size=(count, predictors + 1))).add_prefix("p")
    return table.rename(columns={"p0": "target"})


def assess_categories(distance: str, levels: int) -> None:
    table = make_records(2 * levels, 3).drop(columns="target").assign(soil=np.arange(2 * levels) // 2)
    rule = ml.aoa(training=table, table=table, categorical=["soil"], distance=distance)
    assert len(rule.table) == len(table)


def boost(records: int) -> None:
    ml.fit(table=make_records(records, 10), column="target", method="gradient_boosting", max_iter=20)


def boost_in_a_child(records: int) -> None:
    boost(records)
    child = multiprocessing.get_context("fork").Process(target=boost, args=(records,), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def interrupt_forest(exact: bool, records: int) -> str:
    """Ctrl-C comes while the first trees grow."""
    table, sent = make_records(records, 10), []

    def interrupt() -> None:
        while not any(thread.name.startswith("ThreadPool") for thread in threading.enumerate()):
            time.sleep(0.05)
        time.sleep(2)
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    try:
        ml.fit(table=table, column="target", n_estimators=20, exact=exact)
    except KeyboardInterrupt:
        return f"stopped {time.perf_counter() - sent[0]:.1f} s after it"
    raise AssertionError("the fit ended first")


def write_nothing(size: int) -> None:
    pass


_FAR = (64, 640), write_far_shapes
CASES = {
    "tiles": Case("Save a mosaic of {} tiles", (1100, 11_000), write_tiles, join_tiles),
    "layers": Case(
        "Add up {} files of 512 x 512 cells", (600, 6000), partial(write_copies, side=512), sum_layers
    ),
    "parts": Case("Sample two far parts, on {} million cells", *_FAR, partial(sample_shape, "parts")),
    "sliver": Case("Sample a thin diagonal, on {} million cells", *_FAR, partial(sample_shape, "sliver")),
    "parts-zonal": Case("Sum up two far parts, on {} million cells", *_FAR, partial(sum_up_shape, "parts")),
    "strips": Case(
        "Save 50 layers from strips of {} columns", (10_000, 40_000, 100_000), write_strips, save_strips
    ),
    "categories": Case(
        "Areas of {} classes in 100 zones", (500, 5000), partial(write_classes, zones=100), sum_up_classes
    ),
    "zones": Case(
        "Areas of 50 classes in {} zones", (10_000, 100_000), partial(write_classes, 50), sum_up_classes
    ),
    "each": Case("Run a graph for each of {} files", (800, 8000), write_scenarios, run_scenarios),
    "chain": Case("A chain of {} calls in Python", (150, 1500, 4000), write_chain, call_chain),
    "graph": Case("A chain of {} nodes in a graph", (150, 1500, 4000), write_chain, run_chain),
    "mahalanobis": Case(
        "Mahalanobis DI with {} categories",
        (500, 5000, 50_000),
        write_nothing,
        partial(assess_categories, "mahalanobis"),
    ),
    "euclidean": Case(
        "Euclidean DI with {} categories",
        (5000, 50_000),
        write_nothing,
        partial(assess_categories, "euclidean"),
    ),
    "fork": Case(
        "Boost on {} records, and again in a forked child", (20_000, 200_000), write_nothing, boost_in_a_child
    ),
    "interrupt": Case(
        "Ctrl-C in a forest on {} records",
        (500_000, 5_000_000),
        write_nothing,
        partial(interrupt_forest, False),
    ),
    "interrupt-decimals": Case(
        "The same with scikit-learn's builder, on {} records",
        (500_000, 5_000_000),
        write_nothing,
        partial(interrupt_forest, True),
    ),
}
