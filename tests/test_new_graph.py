"""`toolbox new` writes a graph that runs, or says which option it needs."""

import shutil
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from affine import Affine
from numpy.testing import assert_allclose
from ruamel.yaml import YAML
from sklearn.ensemble import RandomForestRegressor

import toolbox as tb
from toolbox.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")

CRS, CELLS = "EPSG:32618", Affine(30, 0, 500_000, 0, -30, 4_600_000)
RNG = np.random.default_rng(0)
HEIGHT, RAIN = RNG.normal(size=(2, 30, 40)).astype("float32")
SOIL = np.kron(RNG.choice([1, 5, 9], (3, 4)), np.ones((10, 10))).astype("uint8")
ROWS, COLUMNS = np.divmod(RNG.choice(1200, 80, replace=False), 40)


def write(path, cells, transform=CELLS, crs=CRS):
    Path(path).parent.mkdir(exist_ok=True)
    height, width = cells.shape
    with rasterio.open(path, "w", "GTiff", width, height, 1, crs, transform, cells.dtype) as file:
        file.write(cells, 1)


@pytest.fixture
def plots(tmp_path, monkeypatch):
    """The current folder has plots.csv, and two rasters in layers."""
    monkeypatch.chdir(tmp_path)
    write("layers/height.tif", HEIGHT)
    write("layers/rain.tif", RAIN)
    x, y = CELLS * (COLUMNS + 0.5, ROWS + 0.5)
    carbon = (3 * HEIGHT + RAIN)[ROWS, COLUMNS].astype(float).round(3)
    table = pd.DataFrame({"x": x, "y": y, "carbon": carbon, "nitrogen": carbon / 10})
    table = table.assign(
        cover=np.where(carbon > 0, "forêt", "grass"), trees=np.arange(80) // 2, species="lynx"
    )
    table.to_csv("plots.csv", index=False)
    return gpd.GeoDataFrame(table.drop(columns=["x", "y"]), geometry=gpd.points_from_xy(x, y, crs=CRS))


def new(*words):
    app(["new", *words, "--out", "map.yaml"], standalone_mode=False)
    return YAML(typ="safe").load(Path("map.yaml"))


def run_without_pictures():
    """Drawing takes most of the time of a run."""
    lines = Path("map.yaml").read_text(encoding="utf-8").splitlines(keepends=True)
    kept = [line for line in lines if not line.startswith(("  map.png", "  map_report"))]
    Path("map.yaml").write_text("".join(kept), encoding="utf-8")
    tb.run("map.yaml")
    return tb.read_map("results/map.tif"), tb.read_model("results/map.model")


def test_the_graph_can_be_moved_and_maps_what_scikit_learn_does(plots, tmp_path):
    command = [sys.executable, "-m", "toolbox", "new", "plots.csv", "layers", "--column", "carbon"]
    said = subprocess.run([*command, "--out", "graphs"], capture_output=True, text=True, check=True).stdout
    Path("moved").mkdir()
    for name in ("graphs", "layers", "plots.csv"):
        shutil.move(name, "moved")

    tb.run("moved/graphs/carbon.yaml")

    layers = np.stack([HEIGHT, RAIN], axis=-1)
    forest = RandomForestRegressor(random_state=0).fit(layers[ROWS, COLUMNS], plots.carbon)
    results = tmp_path / "moved/graphs/results"
    carbon = tb.read_map(results / "carbon.tif")
    assert_allclose(carbon.read().ravel(), forest.predict(layers.reshape(-1, 2)), rtol=1e-6, atol=1e-6)
    assert carbon.support and (results / "carbon_report/report.html").exists()
    assert f"They lie on the layers in {CRS}" in said and "toolbox run" in said


def test_layers_are_aligned_to_the_finest_local_grid_and_classes_stay_classes(plots):
    write("a: world #1.tif", RNG.normal(size=(18, 36)), Affine(10, 0, -180, 0, -10, 90), "EPSG:4326")
    write("[soil].tif", SOIL[::2, ::2], CELLS * Affine.scale(2))
    plots.to_crs(4326).assign(geometry=plots.buffer(40).to_crs(4326)).to_file("areas.gpkg")
    words = "areas.gpkg", "a: world #1.tif", "[soil].tif", "layers/*.tif", "--column", "cover"

    with pytest.raises(tb.ToolboxError, match=r"could be either: \[soil\]\..* --categorical"):
        new(*words)
    new(*words, "--categorical", "[soil]")

    cover, model = run_without_pictures()
    assert cover.grid.transform == CELLS
    assert [category.name for category in cover.categories.values()] == ["forêt", "grass"]
    assert sorted(model.names) == ["[soil]", "a: world #1", "height", "rain"]
    assert tb.read_stack("results/map_probability.tif").names == ("forêt", "grass")


def test_only_layers_predict_and_none_that_has_the_name_of_the_target(plots):
    from toolbox.tools import sample

    write("earlier/other.tif", RAIN)
    write("layers/Carbon.tif", 3 * HEIGHT + RAIN)
    tb.save({"sampled.gpkg": sample.points(table=plots, stack="earlier")})

    new("sampled.gpkg", "layers", "--column", "carbon")

    assert run_without_pictures()[1].names == ("height", "rain")


def test_a_few_codes_enter_as_classes_and_whole_degrees_as_numbers(plots):
    write("layers/soil.tif", SOIL)
    write("layers/warmth.tif", (np.add.outer(np.arange(30), np.arange(40)) // 2 - 9).astype("int16"))

    inputs = new("plots.csv", "layers", "--column", "carbon")["inputs"]

    assert inputs["layers"]["categorical"] == ["soil"]


def test_presences_are_set_against_a_background(plots):
    plots[plots.carbon > 1].to_file("seen.shp")

    new("seen.shp", "layers", "--presence-only")

    suitability = run_without_pictures()[0].read()
    assert suitability[3 * HEIGHT + RAIN > 1].mean() > 3 * suitability[3 * HEIGHT + RAIN < 0].mean()
    found = tb.read_map("results/map_range.tif")
    assert found.cutoff == pytest.approx(pd.read_csv("results/map_cutoff.csv").cutoff[0])
    assert suitability[found.read() == 1].min() >= suitability[found.read() == 0].max()


def test_longitudes_in_a_workbook_and_files_of_one_name_are_found(plots):
    places = plots.to_crs(4326).geometry
    pd.DataFrame({"Lat": places.y, "Lon": places.x, "C/N": plots.carbon}).to_excel("book.xlsx")
    write("later/rain.tif", RAIN + 1)

    graph = new("book.xlsx", "layers", "later/rain.tif", "layers/height.tif", "--column", "c/n")

    assert graph["inputs"]["records"] == {"table": "book.xlsx", "x": "Lon", "y": "Lat", "crs": "EPSG:4326"}
    assert list(graph["inputs"]["layers"]["stack"]) == ["height", "layers_rain", "later_rain"]


@pytest.mark.parametrize(
    ("words", "option", "answer"),
    [
        ("plots.csv layers", "--column", "carbon"),
        ("plots.csv layers --column trees", "--task", "values"),
        ("plots.csv layers --column species", "--presence-only", None),
        ("unnamed.csv layers --column carbon --y b", "--x", "a"),
        ("zone.csv layers --column carbon", "--crs", "EPSG:32619"),
        ("plots.csv layers bare.tif --column carbon", "--layers-crs", CRS),
        ("plots.csv gaps.tif --column carbon", "--layers-nodata", "-9999"),
        ("plots.csv layers rare.tif --column carbon", "--categorical", "none"),
        ("two.gpkg layers --column carbon", "--sheet", "a"),
    ],
)
def test_what_is_open_stops_it_and_the_option_that_it_names_settles_it(plots, words, option, answer):
    table, next_zone = pd.read_csv("plots.csv"), plots.to_crs(32619).geometry
    table.rename(columns={"x": "a", "y": "b"}).to_csv("unnamed.csv", index=False)
    table.assign(x=next_zone.x, y=next_zone.y).to_csv("zone.csv", index=False)
    write("bare.tif", RAIN[::2, ::2], CELLS * Affine.scale(2), crs=None)
    write("gaps.tif", np.where(RAIN > 2, -9999, RAIN))
    rare = SOIL.copy()
    rare[np.setdiff1d(np.arange(30), ROWS[COLUMNS == 0]), 0] = 3  # No record meets this value.
    write("rare.tif", rare)
    for layer in "ab":
        plots.to_file("two.gpkg", layer=layer)

    with pytest.raises(tb.ToolboxError, match=option):
        new(*words.split())
    assert not Path("map.yaml").exists()

    assert "predict" in new(*words.split(), option, *filter(None, [answer]))["nodes"]


def test_a_file_is_never_replaced(plots):
    Path("map.yaml").write_text("mine")
    with pytest.raises(tb.ToolboxError, match="exists already.*--out"):
        new("plots.csv", "layers", "--column", "carbon")
    assert Path("map.yaml").read_text() == "mine"
