"""Scale bars, north arrows and coordinates are true or absent, and no text of a figure collides."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pyproj
import pytest
from affine import Affine
from helpers import placed
from matplotlib import pyplot
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib_scalebar.scalebar import ScaleBar

import toolbox as tb
from toolbox.tools import report
from toolbox.values import Category

GEOD = pyproj.Geod(ellps="WGS84")
ROTATED_POLE = "+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=39.25 +lon_0=18 +datum=WGS84"
# The CRS, the centre and the width of a square map, what its bar adds to the length, and if it has an arrow.
PLACES = {
    "utm far from its meridian": (32633, (250e3, 7.7e6), 2e4, "", True),
    "feet": (2264, (2e6, 7e5), 3e4, "", True),
    "web mercator": (3857, (1e6, 8.4e6), 2e4, "", True),
    "wide mercator": (3857, (1e6, 8.4e6), 1e6, "at 60°N", True),
    "degrees": (4326, (10, 65), 10, "at 65°N", True),
    "across the antimeridian": (4326, (180, -17), 1, "", True),
    "world": (4326, (0, 0), 170, "at the equator", True),
    "from paris": (27572, (6e5, 2.2e6), 1e5, "", True),
    "beside the pole": (3031, (1.5e6, -5e5), 5e4, "", True),
    "around the pole": (3413, (0, 0), 6e6, "across the centre", False),
    "rotated pole": (ROTATED_POLE, (-10, 5), 3, "", True),
    "mollweide": ("ESRI:54009", (0, 0), 1.7e7, None, False),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def draw(**arguments):
    """Give a figure, and the texts that were really painted, each with its box."""
    figure, painted = report.map(**arguments).plot(), {}
    paint = Text.draw

    def note(text, renderer):
        paint(text, renderer)
        if text.get_visible() and text.get_text().strip():
            painted[text] = text.get_window_extent(renderer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", note)
        figure.draw_without_rendering()
    return figure, painted


@pytest.mark.parametrize("place", PLACES)
def test_the_furniture_agrees_with_geodesy(place, monkeypatch):
    crs, (x, y), side, remark, has_north = PLACES[place]
    transform = Affine(side / 8, 0, x - side / 2, 0, -side / 8, y + side / 2)
    to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform
    boxes, paint = [], Rectangle.draw
    monkeypatch.setattr(Rectangle, "draw", lambda box, renderer: (boxes.append(box), paint(box, renderer)))

    figure, painted = draw(map=placed({"a": np.eye(8)}, crs=crs, transform=transform))

    axes = figure.axes[0]
    pixel = axes.transData.inverted().transform
    lengths = [m for text in painted if (m := re.fullmatch(r"([\d,.]+) (k?m)\s?(.*)", text.get_text()))]
    assert [found[3] for found in lengths] == ([] if remark is None else [remark])
    for found in lengths:
        (bar,) = (box.get_window_extent() for box in boxes if box.get_facecolor() == (0, 0, 0, 1))
        metres_per_unit = GEOD.inv(*to_degrees(x, y), *to_degrees(x + side / 1e4, y))[2] / (side / 1e4)
        stated = float(found[1].replace(",", "")) * (1000 if found[2] == "km" else 1)
        assert np.ptp(pixel(bar.get_points())[:, 0]) * metres_per_unit == pytest.approx(stated, rel=0.01)

    arrows = axes.findobj(lambda artist: artist.get_gid() == "north")
    assert len(arrows) == has_north
    for arrow in arrows:
        tail, head = pixel(arrow.get_transform().transform([(0, 0), (0, 0.001)]))
        bearing = GEOD.inv(*to_degrees(x, y), *to_degrees(*(head - tail + (x, y))))[0]
        assert bearing == pytest.approx(0, abs=0.1)

    ticks = [(label, (label.get_position()[0], y - side / 2)) for label in axes.get_xticklabels()]
    ticks += [(label, (x - side / 2, label.get_position()[1])) for label in axes.get_yticklabels()]
    assert len(ticks) >= 3
    for label, at in ticks:
        number, letter = label.get_text().split("°")
        stated, true = float(number) * (-1 if letter in ("W", "S") else 1), np.array(to_degrees(*at))
        own = true[[0] if letter in ("E", "W") else [1] if letter else [0, 1]]
        assert abs((own - stated + 180) % 360 - 180).min() < (0.3 if side > 5e6 else 0.01)


@pytest.mark.parametrize(("crs", "has_bar"), [(None, False), ("local", True)])
def test_without_a_place_on_earth_there_is_no_north_and_no_degree(crs, has_bar):
    layer = tb.read_map(placed({"a": np.eye(8)})["a"], crs=crs or "none")
    figure, painted = draw(map=layer)
    texts = [text.get_text() for text in painted]
    assert bool(figure.findobj(ScaleBar)) == has_bar
    assert "500,100" in texts and "N" not in texts and "°" not in "".join(texts)


@pytest.mark.parametrize("seed", range(16))
def test_all_text_lies_on_the_page_and_clear_of_other_text(seed):
    rng = np.random.default_rng(seed)
    shape = [(20, 30), (30, 20), (4, 200), (200, 5)][seed % 4]
    size, offset = 10.0 ** rng.integers(-7, 12), rng.choice([0, -0.5, 1e4])
    cells = {f"layer {i}": size * (rng.random(shape) + offset) for i in range(rng.choice([1, 1, 2, 5]))}
    grid = {"crs": 4326, "transform": Affine(0.1, 0, 5, 0, -0.1, 70)} if seed % 3 else {}
    stack = placed(cells, **grid)
    if seed % 5 == 0:
        legend = {i: Category("land with a long name " * rng.integers(1, 4) + str(i)) for i in range(14)}
        codes = rng.integers(14, size=shape, dtype="uint8")
        stack = replace(placed({"cover": codes}, **grid)["cover"], categories=legend)

    figure, painted = draw(
        map=stack,
        title="A heading that is long " * rng.integers(1, 6),
        width=float(rng.choice([85, 120, 170])),
        scales=str(rng.choice(["one", "each"])),
        coordinates=str(rng.choice(["degrees", "map"])),
    )

    page = figure.bbox.padded(1)
    assert [
        text for text, box in painted.items() if not (page.contains(*box.p0) and page.contains(*box.p1))
    ] == []
    assert [(a, b) for a, b in combinations(painted, 2) if painted[a].padded(-1).overlaps(painted[b])] == []
    ticks = [bar._colorbar.long_axis.get_ticklabels() for axes in figure.axes for bar in axes.child_axes]
    assert [own for own in ticks if len(own) < 2] == []
