"""From the start page to a map, with "Start from my data"."""

import pandas as pd
from playwright.sync_api import expect

import toolbox as tb


def test_a_newcomer_picks_files_answers_a_question_and_sees_a_map(page, launch, project):
    plots = pd.read_csv(project / "plots.csv").head(90)
    plots.assign(soil=plots.index // 2).to_csv(project / "plots.csv", index=False)
    before = (project / "soil.yaml").read_text()
    page.goto(launch(project).url)

    page.get_by_role("button", name="Start from my data").click()
    page.get_by_role("button", name="plots.csv").click()
    page.get_by_role("button", name="drivers.tif").click()
    page.get_by_role("button", name="EPSG:32618, as the layers").click()
    page.get_by_label("Target").select_option("soil")
    page.get_by_role("button", name="Make the map").click()
    expect(page.get_by_role("alert")).to_contain_text("they may be counts")
    page.get_by_label("It holds").select_option("values")
    page.get_by_role("button", name="Make the map").click()

    expect(page.locator(".leaflet-tile-loaded").first).to_be_visible()
    assert (project / "soil.yaml").read_text() == before
    assert "task: values" in (project / "soil_2.yaml").read_text()
    assert tb.read_map(project / "results/soil_2.tif").support


def test_the_routes_keep_to_the_project_and_replace_no_file(launch, project):
    (project.parent / "plots.csv").write_bytes((project / "plots.csv").read_bytes())
    (project.parent / "drivers.tif").write_bytes((project / "drivers.tif").read_bytes())
    api = launch(project).api
    sound = {"records": "plots.csv", "layers": {"paths": ["drivers.tif"]}, "column": "target"}

    for wrong in (
        {"records": "../plots.csv"},
        {"layers": {"paths": ["../drivers.tif"]}},
        {"graph": "../new.yaml"},
    ):
        assert "outside the project folder" in api.post("/starter", json=sound | wrong).json()["detail"]
    taken = api.post("/starter", json=sound | {"graph": "soil.yaml"}).json()

    assert taken["question"]["subject"] == "graph"
    assert [file.name for file in project.parent.rglob("*.yaml")] == ["soil.yaml"]
