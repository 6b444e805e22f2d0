"""Figures of maps: their files, colours, panels and what lies on top."""

import re
from dataclasses import replace
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from helpers import UTM, peak_megabytes, placed, shapes_of, write_band, write_raster
from matplotlib import colormaps, pyplot
from matplotlib.text import Text
from numpy.testing import assert_allclose
from PIL import Image

import toolbox as tb
from toolbox.tools import ml, raster, report
from toolbox.values import Category

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")

RAMP = np.linspace(10, 20, 48, dtype="float32").reshape(6, 8)
CODES = np.arange(48, dtype="uint8").reshape(6, 8) % 3 + 1


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def classes(*names, cells=CODES):
    return replace(placed({"cover": cells})["cover"], categories=dict(enumerate(map(Category, names), 1)))


def texts_of(figure):
    figure.draw_without_rendering()
    return [text.get_text().replace("\n", " ") for text in figure.findobj(Text) if text.get_visible()]


def colours_at(axes, x, y):
    """The rendered red, green and blue at places in the map's coordinates."""
    axes.figure.canvas.draw()
    pixels = np.asarray(axes.figure.canvas.buffer_rgba())[::-1, :, :3]
    columns, rows = axes.transData.transform(np.column_stack([np.ravel(x), np.ravel(y)])).astype(int).T
    return pixels[rows, columns].astype(int)


def colours_of_cells(axes, layer):
    rows, columns = np.indices(layer.grid.shape) + 0.5
    return colours_at(axes, *layer.grid.transform @ (columns, rows))


def test_each_format_has_the_stated_size_and_keeps_text_as_text(tmp_path):
    title = r"Углерод <b> & $\cost$ in $"
    figure = report.map(map=placed({"a": RAMP}), title=title, width=85, height=70, dpi=200)

    tb.save({tmp_path / f"a.{ending}": figure for ending in ("png", "pdf", "svg")})

    with Image.open(tmp_path / "a.png") as picture:
        assert picture.size == (669, 551) and picture.info["dpi"] == pytest.approx((200, 200), abs=0.01)
    page = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+)", (tmp_path / "a.pdf").read_bytes()).groups()
    drawing = ElementTree.parse(tmp_path / "a.svg").getroot()
    for points in (page, [drawing.get(side).removesuffix("pt") for side in ("width", "height")]):
        assert_allclose([float(each) / 72 * 25.4 for each in points], [85, 70], atol=0.01)
    assert title in drawing.itertext()


def test_letters_that_no_font_has_are_named():
    with pytest.warns(tb.ToolboxWarning, match="No font here has \U00013000"):
        report.map(map=RAMP, title="\U00013000", dpi=30).encode("png")


@pytest.mark.parametrize("turn", [Affine.identity(), Affine.rotation(30), Affine.scale(1, -1)])
def test_each_cell_has_its_colour_at_its_coordinates(turn):
    layer = placed({"a": RAMP}, transform=UTM["transform"] @ turn)["a"]

    axes = report.map(map=layer, colours="magma", range=[12, 18]).plot().axes[0]

    expected = colormaps["magma"]((layer.read().ravel() - 12) / 6, bytes=True)[:, :3]
    assert_allclose(colours_of_cells(axes, layer), expected, atol=3)
    assert axes.child_axes[0]._colorbar.extend == "both"


def test_geopandas_draws_on_top_of_the_users_axes():
    layer, (figure, axes) = placed({"a": RAMP})["a"], pyplot.subplots()

    assert layer.plot(ax=axes) is figure
    shapes_of([shapely.box(500_030, 4_599_940, 500_060, 4_599_970)], UTM["crs"]).plot(ax=axes, color="red")

    assert np.flatnonzero((colours_of_cells(axes, layer) == [255, 0, 0]).all(axis=1)).tolist() == [9]
    assert axes.get_xlim() == (500_000, 500_240)
    with pytest.raises(tb.ToolboxError, match="1 axes for 2 layers"):
        placed({"a": RAMP, "b": RAMP}).plot(ax=axes)


def test_points_and_outlines_are_reprojected_and_those_off_the_map_are_dropped():
    x, y = np.array([500_045.0, 500_195, 600_000]), np.array([4_599_955.0, 4_599_865, 4_599_865])
    lonlat = pyproj.Transformer.from_crs(UTM["crs"], 4326, always_xy=True).transform(x, y)
    points = shapes_of(shapely.points(*lonlat), cover=["water", "forest", "water"])
    box = shapes_of([shapely.box(500_030, 4_599_900, 500_090, 4_599_970)], UTM["crs"])
    layer = classes("forest", "grass", "water")

    figure = report.map(map=layer, points=points, column="cover", outlines=box.to_crs(4326)).plot()

    lines, *dots = figure.axes[0].collections
    assert_allclose(shapely.linestrings(lines.get_segments()[0]).bounds, box.total_bounds, atol=0.01)
    assert_allclose(np.vstack([each.get_offsets() for each in dots]), np.array([x, y]).T[:2], atol=0.01)
    mapped = colours_of_cells(report.map(map=layer).plot().axes[0], layer)
    assert_allclose([255 * each.get_facecolor()[0, :3] for each in dots], mapped[[2, 0]], atol=1)


@pytest.mark.parametrize(
    ("factor", "units", "settings", "is_shared"),
    [
        (2, None, {}, True),
        (1000, None, {}, False),
        (1000, "m", {}, True),
        (2, {"a": "m", "b": "kg"}, {}, False),
        (1000, None, {"scales": "one"}, True),
        (2, None, {"scales": "each"}, False),
    ],
)
def test_panels_share_a_scale_if_they_can_measure_one_thing(factor, units, settings, is_shared):
    stack = tb.read_stack({"a": RAMP, "b": RAMP * factor}, units=units)

    each = report.map(map=stack, **settings).plot().axes

    own = [(10, 20), (10 * factor, 20 * factor)]
    assert [axes.get_title() for axes in each] == ["(a) a", "(b) b"]
    assert [axes.images[0].get_clim() for axes in each] == ([(10, 20 * factor)] * 2 if is_shared else own)


@pytest.mark.parametrize(
    ("units", "words"), [("t", "t, logarithmic scale"), ("probability", "probability, square-root scale")]
)
def test_skewed_values_are_stretched_and_the_legend_says_so(units, words):
    cells = np.geomspace(1e-5, 0.4, 48).reshape(6, 8)

    figure = report.map(map=tb.read_stack({"a": cells}, units=units)).plot()

    bar = figure.axes[0].child_axes[0]._colorbar
    assert f"a ({words})" in texts_of(figure) and np.diff([0, *bar.norm(bar.get_ticks()), 1]).max() < 0.35


def test_three_layers_are_red_green_and_blue():
    stack = placed({"x": RAMP, "y": RAMP[::-1], "z": RAMP[:, ::-1]})

    axes = report.map(map=stack, layers=["z", "x", "y"], rgb=True, range=[10, 20]).plot().axes[0]

    expected = 25.5 * (stack.read()[[2, 0, 1]].reshape(3, -1).T - 10)
    assert_allclose(colours_of_cells(axes, stack), expected, atol=1)


def test_hatching_marks_what_is_outside_and_leaves_most_of_the_prediction(model, layers):
    layers["height"][:20] += 20
    result = ml.predict(model=model, predictors=placed(layers), quantiles=[0.05, 0.5])
    states = result.support.read().filled(0)
    hatched, plain = (report.map(map=result.map, support=style).plot() for style in ("hatched", "none"))

    changes = colours_of_cells(hatched.axes[0], result.map) - colours_of_cells(plain.axes[0], result.map)

    is_marked = (abs(changes).max(axis=1) > 40).reshape(states.shape)
    assert 0.15 < is_marked[states == 3].mean() < 0.5 and not is_marked[states == 1].any()
    share = (states == 3).sum() / (states > 0).sum()
    assert f"outside the area of applicability ({share:.1%})" in texts_of(hatched)
    titles = [axes.get_title() for axes in report.map(map=result.quantiles, support="both").plot().axes]
    assert titles == ["(a) 5% quantile", "(b) 50% quantile", "(c) support"]


def test_a_gap_never_looks_like_a_white_class():
    layer = classes("snow", "rock", cells=np.ma.masked_equal(CODES, 3))

    figure = report.map(map=layer, colours={"snow": "white"}).plot()

    snow, _, gap = colours_of_cells(figure.axes[0], layer)[:3]
    assert snow.min() == 255 and gap.max() < 220 and "no data" in texts_of(figure)


def test_land_cover_gets_the_colours_that_readers_expect():
    layer = classes("Open water", "non-forest", "Mixed_Forest")
    water, other, forest = colours_of_cells(report.map(map=layer).plot().axes[0], layer)[:3]
    assert (water.argmax(), forest.argmax()) == (2, 1) and other.argmax() != 1


@pytest.mark.parametrize("ending", ["tif", "nc", "zarr"])
def test_class_colours_are_kept_in_files_and_drawn(tmp_path, ending):
    path = tmp_path / f"cover.{ending}"
    coloured = raster.reclassify(
        map=placed({"cover": CODES}), labels={1: "fen", 2: "dune"}, colours={"fen": "teal", 3: "#fa0"}
    )

    tb.save({path: coloured})

    read = tb.read_map(path)
    drawn = colours_of_cells(report.map(map=read).plot().axes[0], read)
    assert (read.read() == CODES).all() and drawn[[0, 2]].tolist() == [[0, 128, 128], [255, 170, 0]]
    if ending == "tif":
        with rasterio.open(path) as file:
            assert [list(file.colormap(1)[code][:3]) for code in (1, 2, 3)] == drawn[:3].tolist()


def test_a_legend_of_many_classes_says_what_it_omits_and_repeats_no_colour():
    layer = classes(*(f"type {i}" for i in range(64)), cells=np.arange(1, 65, dtype="uint8").reshape(8, 8))
    figure = report.map(map=layer).plot()
    assert "and 4 more" in texts_of(figure)
    assert len(np.unique(colours_of_cells(figure.axes[0], layer), axis=0)) == 64


@pytest.mark.parametrize(("value", "entry"), [(7.5, "7.5"), (np.nan, "no data")])
def test_a_map_of_one_value_or_none_gets_no_invented_range(value, entry):
    figure = report.map(map=placed({"a": np.full((4, 4), value)})).plot()
    assert entry in texts_of(figure) and not figure.axes[0].child_axes


def test_a_large_map_needs_little_memory_and_keeps_its_rarest_class(tmp_path):
    cells = np.ones((8000, 8000), "uint8")
    cells[::2] = 2  # Every n-th row would show only one of the two.
    cells[4321, 1234] = 9
    write_band(tmp_path / "a.tif", cells, tiled=True)

    with peak_megabytes() as peak:
        figure = report.map(map=tb.read_map(tmp_path / "a.tif", categorical=True), dpi=60).plot()

    _, counts = np.unique(figure.axes[0].images[0].get_array()[..., 0], return_counts=True)
    assert peak() < 40 and counts.max() / counts.sum() == pytest.approx(0.5, abs=0.01)
    assert [text.get_text() for text in figure.legends[0].texts] == ["1", "2", "9"]


def test_a_graph_gives_the_same_figure_as_python_also_from_the_cache(tmp_path):
    write_raster(tmp_path / "a.tif", {"a": RAMP})
    (tmp_path / "g.yaml").write_text(
        "format: 1\ninputs: {a: {map: a.tif}}\noutputs: {a.png: figure}\n"
        "nodes: {figure: {tool: report.map, inputs: {map: a}, settings: {colours: [red, blue], dpi: 50}}}"
    )
    expected = report.map(map=tmp_path / "a.tif", colours=["red", "blue"], dpi=50).encode("png")
    for _ in range(2):
        tb.run(tmp_path / "g.yaml")
        assert (np.asarray(Image.open(tmp_path / "results/a.png")) == Image.open(BytesIO(expected))).all()
        (tmp_path / "results/a.png").unlink()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"colours": "viridos"}, "such as viridis"),
        ({"colours": ["red", "greenish"]}, "should be a colour"),
        ({"colours": {"forest": "green"}}, "forest|measurements"),
        ({"range": [5, 1]}, "low below high"),
        ({"rgb": True}, "three layers, not 1"),
        ({"stretch": "log", "range": [0, 9]}, "above 0"),
        ({"width": 2000, "dpi": 1200}, "million pixels"),
        ({"width": 30, "height": 30, "font_size": 20}, "do not fit"),
        ({"points": shapes_of([shapely.Point(10, 10)])}, "no point lies on the map"),
        ({"outlines": shapes_of([shapely.Point(10, 10)])}, "have no outline"),
        ({"outlines": shapes_of([shapely.box(0, 0, 9, 9)], UTM["crs"])}, "no shape lies on the grid"),
    ],
)
def test_settings_that_cannot_work_are_explained(settings, message):
    with pytest.raises(tb.ToolboxError, match=message):
        report.map(map=placed({"a": RAMP}), **settings).plot()
