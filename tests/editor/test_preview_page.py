"""Previews in a real browser."""

import re
from threading import Event

import numpy as np
import pandas as pd
import pytest
import shapely
from helpers import lonlat, shapes_of, write_raster
from page_helpers import button, centre, drag
from playwright.sync_api import expect
from preview_helpers import tile_server
from pyproj import Geod

from toolbox.base import feedback
from toolbox.editor.maps import records

GRAPH = """\
format: 1
inputs:
  table: {table: table.parquet}
  pressure: {map: pressure.tif}
  coarse: {map: coarse.tif}
  field: {table: field.parquet}
"""


def preview(page, name):
    button(page, f"Preview {name}").dispatch_event("click")  # An open preview may cover its node.


def expect_tiles(page, kind):
    expect(page.locator(f".{kind}-tiles .leaflet-tile-loaded").first).to_be_visible()
    expect(page.locator(".leaflet-tile[aria-busy]")).to_have_count(0)


def point_at(page, pane, across, down):
    """The longitude and the latitude that the page gives, so many pixels from the middle of a pane."""
    x, y = centre(page.locator(".leaflet-container").nth(pane))
    page.mouse.move(x + across, y + down, steps=3)
    text = page.locator(".pane").nth(pane).get_by_label("Coordinates").inner_text()
    return [float(number) for number in re.findall(r"-?\d+\.\d+", text)]


@pytest.fixture
def places(page, launch, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    pd.DataFrame(
        {
            "lon": [-122.96633, -122.966334567891],
            "id": [123456789012345678, 1234567],
            "year": [2019.0, np.nan],
            "ratio": [np.inf, -np.inf],
            "extreme": [1.5e-20, 6.02214076123e23],
            "near": [1000.00000012345, 1000.00000045678],
            "wet": [True, False],
            "when": pd.to_datetime(["2020-03-01 12:30", None]),
        }
    ).to_parquet(tmp_path / "table.parquet")
    pressure = np.tile(np.linspace(1013.2, 1013.3, 300), (200, 1))
    write_raster(tmp_path / "pressure.tif", {"pressure": pressure}, **lonlat(-122.98, 60.01, 1e-4))
    write_raster(tmp_path / "coarse.tif", {"pressure": pressure[::10, ::10]}, **lonlat(-122.99, 60.01, 1e-3))
    shapes_of([shapely.box(-122.97, 59.995, -122.96, 60.005)]).to_parquet(tmp_path / "field.parquet")
    (tmp_path / "graph.yaml").write_text(GRAPH)
    page.goto(launch(tmp_path / "graph.yaml").url)


def test_numbers_legends_and_rulers_tell_the_truth(page, places):
    preview(page, "table")
    expect(page.locator(".table tbody tr").first.locator("td")).to_have_text(
        [
            "-122.96633",
            "123456789012345678",
            "2019",
            "Infinity",
            "1.5e-20",
            "1000.000000123",
            "true",
            "2020-03-01 12:30:00",
        ]
    )
    expect(page.locator(".table tbody tr").last.locator("td").nth(1)).to_have_text("1234567")

    held = []
    page.route("**/preview/tile?*", lambda route: held.append(route))
    preview(page, "pressure")
    expect(page.locator(".map").get_by_role("status")).to_contain_text("Computing")
    expect(page.locator(".leaflet-tile[aria-busy]").first).to_be_visible()
    page.unroute("**/preview/tile?*")
    expect_tiles(page, "cells")
    expect(page.locator(".map").get_by_role("status")).to_have_count(0)
    expect(page.get_by_label("Legend")).to_contain_text(re.compile(r"1013\.20\d+ .*1013\.29\d+"))

    bar = page.get_by_label("Scale").locator("div").first
    metres_per_pixel = float(bar.inner_text().removesuffix(" m")) / bar.bounding_box()["width"]
    middle = point_at(page, 0, 0, 0)
    for across, down in [(100, 0), (0, 100)]:
        metres = Geod(ellps="WGS84").inv(*middle, *point_at(page, 0, across, down))[2]
        assert metres == pytest.approx(100 * metres_per_pixel, rel=0.03)
    page.mouse.click(*centre(page.locator(".leaflet-container")))
    expect(page.get_by_label("Cell", exact=True)).to_contain_text(re.compile(r"x -122\.96[45]\d5 "))

    button(page, "Colours").click()
    button(page, "Extremes").click()
    expect(page.get_by_label("Highest")).to_have_value(re.compile(r"1013\.(3|2999)"))
    button(page, "magma").click()
    for label, text in [("Lowest", "1014"), ("Highest", "1020")]:
        page.get_by_label(label).fill(text)
        page.keyboard.press("Enter")
    expect(page.get_by_label("Legend")).to_contain_text(re.compile("≤ 1014 +1020"))
    expect(page.locator(".legend .ramp")).to_have_css("background-image", re.compile(r"rgb\(0, 0, [34]\)"))


def test_two_maps_share_a_view_and_a_base_map_comes_only_when_asked_for(page, places):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    preview(page, "pressure")
    page.get_by_label("Compare with").select_option(label="coarse")
    expect(page.get_by_label("Same colours")).to_be_checked()
    button(page, "Shapes").click()
    page.get_by_role("checkbox", name="field").check()
    page.keyboard.press("Escape")
    expect_tiles(page, "shapes")

    before = point_at(page, 0, 0, 0)
    x, y = centre(page.locator(".leaflet-container").last)
    page.get_by_role("button", name="Zoom in").last.click()
    expect(page.get_by_label("Scale").first).to_contain_text("200 m")
    drag(page, (x, y), (x - 60, y + 30))
    page.mouse.click(x, y)  # This also ends the glide.
    expect(page.get_by_label("Cell", exact=True).locator("dd")).to_have_count(2)
    assert point_at(page, 0, 50, 50) == pytest.approx(point_at(page, 1, 50, 50), abs=2e-4)
    assert point_at(page, 0, 0, 0)[0] > before[0] + 1e-3

    with tile_server(period=0.01) as server:
        assert not [url for url in asked if "/base/" in url]
        button(page, "Base map").click()
        page.get_by_label("Address of the tiles").fill(server.address)
        button(page, "Show it").click()
        expect_tiles(page, "base")
        assert server.asked

        page.reload()
        asked.clear()
        preview(page, "pressure")
        expect_tiles(page, "cells")
        assert not [url for url in asked if "/base/" in url or not url.startswith((page.url, "data:"))]


def test_records_show_on_a_prediction_charts_open_large_and_report_links_stay_inside(page, launch, project):
    report = "  report: {tool: report.applicability, inputs: {model: fit.model, predictors: drivers}}\n"
    graph = project / "soil.yaml"
    graph.write_text(graph.read_text().replace("outputs:", report + "outputs:"))
    page.goto(launch(graph).url)

    preview(page, "predict.map")
    page.get_by_label("Training records").select_option(label="Records by error")
    expect_tiles(page, "records")
    expect(page.get_by_label("Legend")).to_contain_text("predicted minus observed")

    preview(page, "fit.model")
    page.get_by_alt_text("Folds of this output").click()
    assert page.get_by_alt_text("Folds, large").bounding_box()["height"] > 750
    page.keyboard.press("Escape")

    preview(page, "report.report")
    link = page.frame_locator("iframe").get_by_role("link").last
    heading = page.frame_locator("iframe").get_by_role("heading", name=link.inner_text())
    expect(heading).not_to_be_in_viewport()
    link.click()
    expect(heading).to_be_in_viewport()
    expect(page.locator("iframe")).to_have_attribute("sandbox", "")


def test_cancelling_the_records_ends_their_work_on_the_server(page, launch, project, monkeypatch):
    has_begun, has_ended = Event(), Event()

    def fit_for_ever(*_):
        has_begun.set()
        try:
            while not has_ended.wait(0.01):
                feedback.check_cancelled()
        finally:
            has_ended.set()

    monkeypatch.setattr(records, "describe_records", fit_for_ever)
    page.goto(launch(project / "soil.yaml").url)
    preview(page, "predict.map")
    page.get_by_label("Training records").select_option(label="Records by error")
    assert has_begun.wait(120)

    page.locator(".map").get_by_role("button", name="Cancel").click()

    assert has_ended.wait(120)
