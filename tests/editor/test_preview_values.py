"""What the server says about tables, legends and cells."""

import numpy as np
import pandas as pd
import pytest
from helpers import lonlat, write_band, write_raster, write_sidecar
from preview_helpers import Previews
from pyproj import Geod

import toolbox as tb
from toolbox.tools import ml

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")


def test_rows_keep_every_digit_and_sort_by_value(tmp_path):
    pd.DataFrame(
        {
            "id": pd.array([123456789012345678, None, 123456789012345677], "Int64"),
            "ratio": [np.inf, np.nan, -np.inf],
            "single": np.float32([0.1, 1e-20, 3]),
            "day": pd.to_datetime(["2020-03-01", None, "1999-12-31"]),
            "wet": [True, False, True],
            "zone": pd.Categorical([10, 9, 100]),
            "lon": [-122.96633, 5.5, -130.0],
            "lat": [45.0, 44.0, 46.0],
        }
    ).to_parquet(tmp_path / "t.parquet")
    previews = Previews(tmp_path, "inputs: {t: {table: t.parquet, x: lon, y: lat, crs: 4326}}")
    table = previews.compute("t")

    assert previews.get("/rows", table)["rows"] == [
        ["123456789012345678", "Infinity", 0.1, "2020-03-01", True, 10, -122.96633, 45],
        [None, None, 1e-20, None, False, 9, 5.5, 44],
        ["123456789012345677", "-Infinity", 3, "1999-12-31", True, 100, -130, 46],
    ]
    orders = {"(x)": [2, 0, 1], "(y)": [1, 0, 2], "id": [2, 0, 1], "zone": [1, 0, 2], "ratio": [2, 0, 1]}
    assert {name: previews.get("/rows", table, sort=name)["index"] for name in orders} == orders
    assert previews.get("/rows", table, sort="(x)", descending=True)["index"] == [1, 0, 2]
    assert previews.get("/rows", table, sort="day", descending=True)["index"] == [0, 2, 1]


@pytest.mark.parametrize("side", [1500, 4200])  # All cells of the first are read, and patches of the second.
@pytest.mark.parametrize("land", [np.s_[-300:, -300:], np.s_[-90:-60, -90:-60]], ids=["corner", "islet"])
def test_the_range_of_a_large_map_reaches_its_south_east(tmp_path, side, land):
    cells = np.zeros((side, side), "uint16")
    cells[land] = np.random.default_rng(0).integers(70, 531, cells[land].shape)
    write_band(tmp_path / "m.tif", cells, nodata=0, tiled=True, sparse_ok=True)
    previews = Previews(tmp_path, "inputs: {m: {map: m.tif}}")

    facts = previews.get("", previews.compute("m"))

    assert facts["range"] == pytest.approx(np.quantile(cells[land], [0.01, 0.99]), abs=6)
    assert facts["sampled"] == pytest.approx([70, 530], abs=2)


def test_the_extremes_of_a_large_map_are_those_of_all_its_cells(tmp_path):
    cells = np.tile(np.arange(100, 4300, dtype="uint16"), (4200, 1))
    cells[77, 201], cells[4001, 3333] = 7, 60_000
    write_band(tmp_path / "m.tif", cells, tiled=True)
    previews = Previews(tmp_path, "inputs: {m: {map: m.tif}}")

    assert previews.get("/extremes", previews.compute("m")) == [7, 60_000]


def test_a_saved_picture_of_a_large_map_has_its_whole_range(tmp_path):
    cells = np.full((1300, 1300), np.nan, "float32")
    cells[-200:, -200:] = np.linspace(70, 530, 200)
    figure = tb.read_map(write_raster(tmp_path / "m.tif", {"m": cells})).plot()
    assert figure.axes[0].images[0].get_clim() == pytest.approx((70, 530), abs=3)


def test_a_figure_is_previewed_as_a_picture_of_its_own_shape(tmp_path):
    write_band(tmp_path / "m.tif", np.eye(9))
    node = "{tool: report.map, inputs: {map: m}, settings: {width: 120, height: 60}}"
    previews = Previews(tmp_path, f"inputs: {{m: {{map: m.tif}}}}\nnodes: {{f: {node}}}")

    value = previews.compute("f.figure")

    height, width, _ = previews.get("/chart", value, name="Figure").shape
    assert previews.get("", value) == {"type": "figure"} and width / height == pytest.approx(2, abs=0.01)


def test_a_legend_has_rare_classes_and_invents_no_range(tmp_path):
    cells = np.ones((1100, 1100), "uint8")
    cells[1099, 1097] = 7
    write_band(tmp_path / "rare.tif", cells)
    write_band(tmp_path / "empty.tif", cells[:9, :9], nodata=1)
    previews = Previews(tmp_path, "inputs: {a: {map: rare.tif, categorical: true}, b: {map: empty.tif}}")

    assert [each["name"] for each in previews.get("", previews.compute("a"))["categories"]] == ["1", "7"]
    assert previews.get("", previews.compute("b"))["range"] is None


def test_a_map_of_long_ids_shows_every_digit(tmp_path):
    write_band(tmp_path / "ids.tif", 123456789012345677 + np.arange(100).reshape(10, 10))
    previews = Previews(tmp_path, "inputs: {ids: {map: ids.tif, categorical: true}}")
    ids = previews.compute("ids")

    legend = previews.get("", ids)

    assert (legend["categories"][1]["name"], legend["more"]) == ("123456789012345678", 40)
    assert previews.get("/cell", ids, row=0, column=2)["values"] == [["ids", "123456789012345679"]]
    assert len(np.unique(previews.get("/tile", ids, z=0, x=0, y=0)[0, :10], axis=0)) > 1


MODEL = """
inputs:
  plots: {table: plots.csv, x: lon, y: lat, crs: 4326}
  warmth: {map: warmth.tif}
nodes:
  points: {tool: sample.points, inputs: {table: plots, stack: warmth}}
  fit: {tool: ml.fit, inputs: {table: points}, settings: {column: seen, n_estimators: 3}}
  predict: {tool: ml.predict, inputs: {model: fit.model, predictors: warmth}}
  krige: {tool: geostat.interpolate, inputs: {table: plots, reference: warmth}, settings: {column: seen}}
"""


def write_survey(folder, absent, present):
    write_raster(
        folder / "warmth.tif", {"warmth": np.tile(np.arange(40.0), (30, 1))}, **lonlat(-123, 46, 0.01)
    )
    lon, lat = np.random.default_rng(0).uniform([-123, 45.7], [-122.6, 46], (60, 2)).T
    plots = pd.DataFrame({"lon": lon, "lat": lat, "seen": np.where(lon > -122.8, present, absent)})
    plots.to_csv(folder / "plots.csv", index=False)
    return plots


@pytest.mark.parametrize(
    ("absent", "present", "title"),
    [(0, 1, "presence (1)"), ("no", "yes", "yes"), ("pseudo-absence", "presence", "presence")],
)
def test_a_presence_model_opens_on_presence(tmp_path, absent, present, title):
    write_survey(tmp_path, absent, present)
    previews = Previews(tmp_path, MODEL)
    probability = previews.compute("predict.probability")

    facts = previews.get("", probability)

    assert facts["layers"][facts["layer"]] == title
    assert dict(previews.get("/cell", probability, row=5, column=38)["values"])[title] == 1


def test_probabilities_are_titled_by_their_classes_and_keep_their_names(tmp_path):
    height = np.tile(np.arange(30.0), (30, 1))
    write_raster(tmp_path / "height.tif", {"height": height})
    named = "".join(f"<Category>{name}</Category>" for name in ("lake", "fen", "wood"))
    legend = f"<CategoryNames>{named}</CategoryNames>"
    write_sidecar(write_band(tmp_path / "cover.tif", (height // 10).astype("uint8")), legend)
    model = ml.fit(predictors=tmp_path / "height.tif", target=tmp_path / "cover.tif", n_estimators=2).model
    tb.save({tmp_path / "cover.model": model})
    previews = Previews(
        tmp_path,
        "inputs: {m: {model: cover.model}, h: {map: height.tif}}\n"
        "nodes: {p: {tool: ml.predict, inputs: {model: m, predictors: h}}}",
    )

    assert previews.get("", previews.compute("p.probability"))["layers"] == [
        "lake (0)",
        "fen (1)",
        "wood (2)",
    ]
    assert ml.predict(model=model, predictors=tmp_path / "height.tif").probability.names == ("0", "1", "2")


def test_the_kriging_card_gives_the_distance_and_no_axes_of_its_own(tmp_path):
    plots = write_survey(tmp_path, 0.5, 2.5)
    previews = Previews(tmp_path, MODEL)

    cell = previews.get("/cell", previews.compute("krige.map"), row=0, column=0)

    (verdict,) = cell["verdicts"]
    metres = Geod(ellps="WGS84").inv([-122.995] * 60, [45.995] * 60, plots.lon, plots.lat)[2]
    assert verdict["predictors"] == [] and "predictor" not in "".join(verdict["reasons"])
    assert verdict["distance"] == pytest.approx(metres.min(), rel=0.006)
    assert verdict["nearest"]["x"] == pytest.approx(plots.lon[metres.argmin()], abs=1e-9)
