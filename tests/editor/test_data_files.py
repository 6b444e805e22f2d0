"""What the editor finds in a data file before it is added to a graph."""

import json
from zipfile import ZipFile

import geopandas
import numpy as np
import pandas as pd
import pytest
from page_helpers import button, saved
from playwright.sync_api import expect

ROWS, LON, LAT = [1, 2, 3, 5], [-122.9, -122.1, -122.5, -122.7], [45.1, 45.9, 45.3, 45.2]
EAST, NORTH = [500_100, 500_900, 500_300, 500_200], [4_599_100, 4_599_900, 4_599_300, 4_599_200]


def facts_of(api, path, **options):
    return api.get("/file", params={"path": path, "graph": "a.yaml", "options": json.dumps(options)}).json()


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"X": ROWS, "Latitude": LAT, "Longitude": LON}, ["Longitude", "Latitude", "EPSG:4326"]),
        ({"X": ROWS, "Latitude": LAT}, []),
        ({"X": ROWS, "Y": LAT}, []),
        ({"X": ROWS, "x": EAST, "y": NORTH}, ["x", "y"]),
        ({"POINT_X": EAST, "POINT_Y": NORTH}, ["POINT_X", "POINT_Y"]),
        (
            {"decimalLatitude": LAT, "decimalLongitude": LON},
            ["decimalLongitude", "decimalLatitude", "EPSG:4326"],
        ),
        ({"X_WGS84": LON, "Y_WGS84": LAT}, ["X_WGS84", "Y_WGS84", "EPSG:4326"]),
        ({"lon_nad27": LON, "lat_nad27": LAT}, ["lon_nad27", "lat_nad27"]),
        ({"xcoord": LON, "ycoord": LAT}, ["xcoord", "ycoord"]),
        ({"coords.x1": EAST, "coords.x2": NORTH}, ["coords.x1", "coords.x2"]),
        ({"Easting (m)": EAST, "Northing (m)": NORTH}, ["Easting (m)", "Northing (m)"]),
        ({"lon": EAST, "lat": NORTH}, ["lon", "lat"]),
        ({"start_lon": LON, "start_lat": LAT, "end_lon": LON, "end_lat": LAT}, []),
        ({"max": EAST, "may": NORTH, "eastness": LON, "northness": LAT}, []),
    ],
)
def test_coordinates_are_proposed_as_a_pair(api, project, columns, expected):
    pd.DataFrame(columns).to_csv(project / "a.csv", index=False)
    assert list(facts_of(api, "a.csv")["options"].values()) == expected


def test_a_missing_or_wrong_crs_is_a_problem_and_that_of_a_fitting_raster_is_offered(api):
    found = facts_of(api, "plots.csv")

    assert "no CRS" in found["problem"] and found["crs_offers"] == {"EPSG:32618": "as drivers.tif"}
    assert "not known" in facts_of(api, "plots.csv", crs="UTM")["problem"]
    assert "no latitude" in facts_of(api, "plots.csv", crs="EPSG:4326")["problem"]
    assert "both" in facts_of(api, "plots.csv", x=None)["problem"]
    assert facts_of(api, "plots.csv", crs="EPSG:32618")["problem"] is None
    assert facts_of(api, "plots.csv", x=None, y=None, crs="local")["options"] == {}
    assert (
        api.get("/crs", params={"search": "wgs 84 utm 18n"}).json()["EPSG:32618"] == "WGS 84 / UTM zone 18N"
    )


def test_sheets_and_layers_are_listed_and_each_has_its_own_columns(api, project):
    tables = {"plots": pd.DataFrame({"lon": LON, "lat": LAT}), "cores": pd.DataFrame({"a": ROWS, "b": ROWS})}
    with pd.ExcelWriter(project / "book.xlsx") as book:
        for name, table in tables.items():
            table.to_excel(book, sheet_name=name, index=False)
            shapes = geopandas.GeoDataFrame(
                table, geometry=geopandas.points_from_xy(LON, np.array(LAT)), crs=4326
            )
            shapes.to_file(project / "field.gpkg", layer=name)
    with ZipFile(project / "all.zip", "w") as archive:
        for name in ("plots.csv", "book.xlsx"):
            archive.write(project / name, name)

    for file in ("book.xlsx", "field.gpkg"):
        assert facts_of(api, file)["sheets"] == ["plots", "cores"]
        assert "Choose one" in facts_of(api, file)["problem"]
        assert facts_of(api, file, sheet="cores")["names"] == ["a", "b"]
    assert facts_of(api, "book.xlsx", sheet="plots")["options"]["x"] == "lon"
    assert facts_of(api, "all.zip")["sheets"] == ["plots.csv", "book.xlsx/plots", "book.xlsx/cores"]
    assert facts_of(api, "all.zip", sheet="book.xlsx/cores")["names"] == ["a", "b"]


def test_add_data_asks_for_the_order_of_dates(page, launch, project):
    (project / "visits.csv").write_text("day,birds\n01/02/2012,3\n03/04/2012,5\n")
    (project / "dated.yaml").write_text("format: 1\n")
    page.goto(launch(project / "dated.yaml").url)

    button(page, "+ Add data").first.click()
    page.get_by_role("button", name="visits.csv").last.click()
    expect(page.locator("dialog .problem")).to_contain_text("either way round")
    page.get_by_label("Order of dates").select_option("mdy")
    expect(page.locator("dialog .problem")).to_have_count(0)
    button(page, "Add the table").click()

    assert "date_order: mdy" in saved(page, project / "dated.yaml")
