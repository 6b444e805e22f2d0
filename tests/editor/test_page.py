"""The editor in a real browser."""

import re

import numpy as np
import pytest
from helpers import make_symlink, run_toolbox, write_raster
from page_helpers import button, centre, drag, expect_states, node, saved, select, set_setting, socket
from playwright.sync_api import expect
from ruamel.yaml import YAML

import toolbox as tb
from toolbox import gallery
from toolbox.tools import ml


@pytest.fixture
def soil(page, launch, project):
    server = launch(project / "soil.yaml")
    page.goto(server.url)
    expect(page.locator(".react-flow__edge")).to_have_count(5)
    return server


def test_from_a_blank_page_to_the_files_of_the_command_line(page, launch, project):
    page.goto(launch(project).url)
    button(page, "New graph").click()
    button(page, "+ Add data").click()
    page.get_by_role("button", name="plots.csv").click()
    expect(page.locator(".details")).to_contain_text("400 records")
    page.get_by_label("CRS").fill("EPSG:32618")
    button(page, "Add the table").click()
    expect(node(page, "plots")).to_be_visible()
    button(page, "+ Add data").click()
    page.get_by_role("button", name="drivers.tif").click()
    expect(page.locator(".details")).to_contain_text(
        re.compile("45 rows x 70 columns.*EPSG:32618.*heightrainsoil")
    )
    button(page, "Add the stack").click()

    drag(page, centre(socket(page, "plots", "source")), (540, 100))
    expect(page.locator("dialog .entry", has_text="ml.fit")).to_have_count(1)
    expect(page.locator("dialog .entry", has_text="raster.focal")).to_have_count(0)
    page.get_by_role("button", name="ml.fit · table").click()
    expect(node(page, "fit")).to_contain_text("ml.fit")
    page.locator('[data-setting="categorical"]').get_by_role("button", name="soil").click()
    drag(page, centre(socket(page, "fit", "source", "model")), (870, 130))
    page.get_by_role("button", name="ml.predict · model").click()
    expect(node(page, "predict")).to_contain_text('it needs the input "predictors" or "table"')
    drag(
        page,
        centre(socket(page, "drivers", "source")),
        centre(socket(page, "predict", "target", "predictors")),
    )
    expect_states(page, predict="stale")
    drag(page, centre(socket(page, "predict", "source", "map")), (1040, 400))
    page.get_by_role("button", name="Save to a file").click()
    expect(node(page, "/predict_map.tif")).to_be_visible()
    button(page, "Run all").click()
    expect_states(page, fit="done", predict="done", **{"/predict_map.tif": "saved"})

    button(page, "Preview predict.map").click()
    expect(page.get_by_label("Legend")).to_contain_text("outside")
    expect(page.locator(".leaflet-tile-loaded").first).to_be_visible()
    box = page.locator(".leaflet-container").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] * 0.25)
    card = page.get_by_label("Cell", exact=True)
    expect(card).to_contain_text(
        re.compile("outside.*above its training range.*height.*Nearest training record")
    )
    row, column = map(int, re.search(r"Row (\d+), column (\d+)", card.inner_text()).groups())
    value = tb.read_map(project / "results/predict_map.tif").read()[row, column]
    assert float(card.locator("dd").inner_text()) == pytest.approx(value, rel=1e-3)

    before = (project / "results/predict_map.tif").read_bytes()
    select(page, "fit")
    set_setting(page, "n_estimators", "7")
    expect_states(page, fit="stale", predict="stale", **{"/predict_map.tif": "stale"})
    button(page, "Run all").click()
    expect_states(page, fit="done", **{"/predict_map.tif": "saved"})
    expect(card).to_contain_text(f"Row {row}, column {column}")
    assert "settings: {categorical: [soil], n_estimators: 7}" in saved(page, project / "graph.yaml")

    run_toolbox("run", "graph.yaml", "--out", "cli", "--no-cache", cwd=project, check=True)
    files = {file.name: file.read_bytes() for file in (project / "cli").glob("predict*")}
    assert files == {file.name: file.read_bytes() for file in (project / "results").glob("predict*")}
    assert files["predict_map.tif"] != before


def test_only_what_lies_downstream_of_an_edit_runs_again(page, soil):
    button(page, "Run to fit").click()
    expect_states(page, blocks="done", fit="done", predict="stale")
    select(page, "predict")
    page.get_by_label("support", exact=True).select_option("mask")
    page.keyboard.press("Control+Enter")
    expect_states(page, blocks="cached", fit="cached", predict="done")
    select(page, "fit")
    page.get_by_label("Name", exact=True).fill("forest")
    page.keyboard.press("Enter")
    expect_states(page, forest="cached", predict="done")


def test_a_wrong_wire_is_refused_with_its_reason(page, soil):
    drag(page, centre(socket(page, "plots", "source")), centre(socket(page, "predict", "target", "cells")))
    expect(page.get_by_role("alert")).to_contain_text('"cells" needs a map, but "plots" is a table')
    drag(
        page, centre(socket(page, "predict", "source", "map")), centre(socket(page, "fit", "target", "cells"))
    )
    expect(page.get_by_role("alert")).to_contain_text("cycle")
    expect(page.locator(".file")).not_to_contain_text("not saved")


def test_problems_show_in_the_words_of_check_and_a_failed_run_loses_nothing(page, soil, project):
    select(page, "fit")
    set_setting(page, "column", "carbon")
    expect_states(page, fit="problem")
    saved(page, project / "soil.yaml")
    with pytest.raises(tb.GraphError) as caught:
        tb.run(project / "soil.yaml")
    assert str(caught.value).endswith(node(page, "fit").locator("p.problem").inner_text())

    set_setting(page, "column", "")
    set_setting(page, "sample", "0.001")
    expect_states(page, fit="stale")
    button(page, "Run all").click()
    expect_states(page, fit="failed")
    expect(node(page, "fit")).to_contain_text("fewer than two")
    assert "sample: 0.001" in saved(page, project / "soil.yaml")


def test_the_form_follows_the_method_and_keeps_a_count_apart_from_a_share(page, soil, project):
    select(page, "fit")
    for typed in ("1", "1.0"):
        set_setting(page, "max_features", typed)
        assert f"max_features: {typed}\n" in saved(page, project / "soil.yaml")
    expect(page.locator('[data-setting="max_iter"]')).to_have_count(0)

    page.get_by_label("method").select_option("gradient_boosting")

    expect(page.locator('[data-setting="max_bins"]')).to_contain_text("from 2 up to 255")
    expect(page.locator('[data-setting="n_estimators"]')).to_have_count(0)
    expect_states(page, fit="stale")


def test_notes_pasting_deleting_and_arranging_can_all_be_undone(page, soil, project):
    original = (project / "soil.yaml").read_text()
    select(page, "fit")
    page.get_by_label("Note").fill("A first try")
    node(page, "blocks").locator("strong").click(modifiers=["Control"])
    expect(node(page, "fit")).to_contain_text("A first try")
    page.keyboard.press("Control+c")
    page.keyboard.press("Control+v")
    expect(node(page, "fit_2")).to_contain_text("A first try")
    assert "{table: plots, cv: blocks_2}" in saved(page, project / "soil.yaml")

    page.keyboard.press("Delete")
    expect(page.locator(".react-flow__node")).to_have_count(6)
    page.keyboard.press("Control+z")
    expect(page.locator(".react-flow__node")).to_have_count(8)
    page.keyboard.press("Control+Shift+z")
    expect(page.locator(".react-flow__node")).to_have_count(6)
    button(page, "Arrange").click()
    assert "layout:" in saved(page, project / "soil.yaml")
    for _ in range(4):
        page.keyboard.press("Control+z")
    expect(button(page, "Undo")).to_be_disabled()
    assert saved(page, project / "soil.yaml") == original


def test_a_node_is_added_wired_and_moved_by_keyboard(page, soil, project):
    page.keyboard.press("Control+k")
    page.keyboard.type("ml.aoa")
    page.keyboard.press("Enter")
    page.get_by_role("combobox", name="model", exact=True).select_option("fit.model")
    expect_states(page, aoa="stale")
    [x] = re.findall(r"aoa: \[(-?\d+)", saved(page, project / "soil.yaml"))
    node(page, "aoa").press("ArrowRight")
    assert f"aoa: [{int(x) + 5}," in saved(page, project / "soil.yaml")


@pytest.mark.parametrize(
    "settings", ["n_estimators: 100000", "method: gradient_boosting\n      max_iter: 2000000"]
)
def test_a_cancelled_run_keeps_its_finished_nodes_and_saves_nothing(page, launch_command, project, settings):
    (project / "soil.yaml").write_text(
        (project / "soil.yaml").read_text().replace("n_estimators: 5", settings)
    )
    page.goto(launch_command(project / "soil.yaml").url)
    button(page, "Run all").click()
    expect(node(page, "fit").locator(".badge")).to_contain_text(re.compile(r"running \d+%"))

    button(page, "Cancel").click()

    expect_states(page, blocks="done", fit="stale")
    expect(button(page, "Run all")).to_be_visible()
    assert not (project / "results").exists()


def test_tables_page_and_sort_and_charts_are_drawn(page, soil, project):
    button(page, "Preview fit.heldout").click()
    expect(page.get_by_label("Preview", exact=True)).to_contain_text("1–50 of 400")  # noqa: RUF001
    expect(page.locator(".chart img")).to_be_visible()
    button(page, "observed").click()
    button(page, "Next").click()
    row = tb.read_table(project / "plots.csv").target.sort_values().index[50]
    expect(page.locator(".table tbody th").first).to_have_text(str(row))
    button(page, "Preview fit.model").click()
    expect(page.get_by_alt_text("Folds of this output")).to_be_visible()


def test_a_crash_of_the_server_loses_no_edit_and_no_text_that_is_typed_after_it(
    page, launch_command, project
):
    first, tab = launch_command(project / "soil.yaml"), page.context.new_page()
    tab.goto(first.url)
    select(tab, "fit")
    set_setting(tab, "max_depth", "3")
    expect(tab.locator(".file")).to_contain_text("not saved")
    first.process.kill()
    first.process.wait()
    tab.get_by_label("Note").fill("unheard")
    expect(tab.locator(".banner.problem")).to_contain_text("out of reach")
    tab.close()

    second = launch_command(project / "soil.yaml")
    page.goto(second.url)

    assert second.origin == first.origin and second.token != first.token
    expect(page.locator(".banner")).to_contain_text("Your unsaved edits are back")
    text = saved(page, project / "soil.yaml")
    assert "max_depth: 3" in text and "note: unheard" in text


def test_a_file_that_changed_on_disk_is_not_overwritten_silently(page, soil, project):
    select(page, "fit")
    set_setting(page, "max_depth", "3")
    theirs = (project / "soil.yaml").read_text() + "# theirs\n"
    (project / "soil.yaml").write_text(theirs)

    page.keyboard.press("Control+s")

    button(page, "Load the file").click()
    expect(page.locator(".file")).not_to_contain_text("not saved")
    assert (project / "soil.yaml").read_text() == theirs
    button(page, "Undo").click()
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("has changed on disk")
    assert (project / "soil.yaml").read_text() == theirs
    button(page, "Overwrite it").click()
    expect(page.locator(".file")).not_to_contain_text("not saved")
    assert "max_depth: 3" in (project / "soil.yaml").read_text()


def test_the_yaml_can_be_edited_and_the_script_downloaded(page, soil, project):
    button(page, "YAML and Python").click()
    text = page.get_by_label("YAML text")
    text.fill(text.input_value().replace("5e2", "400"))
    button(page, "Python").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download run-soil.py").click()
    assert "cv.blocks(size=400)" in download.value.path().read_text()
    button(page, "Done").click()
    assert "size: 400" in saved(page, project / "soil.yaml")


def test_an_example_opens_without_running_and_its_report_shows(page, launch, project):
    page.goto(launch(project).url)
    page.get_by_role("button", name="coastal-meadow").click()
    expect_states(page, fit="stale", report="stale")
    assert not (project / "coastal-meadow/results").exists()
    button(page, "Light or dark").click()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    button(page, "Preview report.report").click()
    expect(page.frame_locator("iframe").get_by_role("heading", level=1)).to_have_text(
        "Biomass of a coastal meadow"
    )


def test_notes_names_and_cells_stay_text(page, launch, project):
    markup = "<img id=made src=x onerror=alert(1)>"
    table = tb.read_table(project / "plots.csv")[["rain", "target"]].assign(**{markup: [markup, "b"] * 200})
    tb.save({project / "odd.csv": table, project / "odd.model": ml.fit(table=table, n_estimators=1).model})
    (project / "odd.yaml").write_text(
        f"format: 1\ninputs: {{'{markup}': {{table: odd.csv}}, m: {{model: odd.model}}}}\n"
        f"nodes: {{a: {{tool: '{markup}', note: '{markup}'}}}}\n"
    )
    page.goto(launch(project / "odd.yaml").url)

    for name in (markup, "m"):
        button(page, f"Preview {name}").click()
        expect(page.locator(".side-by-side")).to_contain_text(markup)
        expect(node(page, "a").locator(".note")).to_have_text(markup)
        expect(page.locator("#made")).to_have_count(0)


def test_the_page_needs_the_token_and_files_outside_are_refused(page, launch, project):
    (project / "plots.csv").rename(project.parent / "plots.csv")
    make_symlink(project / "plots.csv", project.parent / "plots.csv")
    server = launch(project / "soil.yaml")

    page.goto(server.origin)
    expect(page.get_by_role("alert")).to_contain_text("token is missing")
    page.goto(server.url)

    expect(node(page, "plots")).to_contain_text("outside the project folder")
    assert "token" not in page.url


def test_the_palette_has_a_plug_ins_tool(plug_in, page, launch_command, project):
    page.goto(launch_command(project / "soil.yaml").url)
    expect(page.locator(".palette .entry").first).to_contain_text("ml.")
    page.get_by_role("button", name="example.threshold").click()
    expect(node(page, "threshold")).to_contain_text("example.threshold")
    expect(page.locator('[data-setting="at"]')).to_contain_text("The lowest value that counts")


def test_the_steps_of_the_tutorial_lead_to_scores_and_a_map(page, launch, tmp_path):
    def drop_wire(name, port, place, choice):
        drag(page, centre(socket(page, name, "source", port)), place)
        page.get_by_role("button", name=choice).click()

    def wire(source, port, target, input):
        drag(
            page, centre(socket(page, source, "source", port)), centre(socket(page, target, "target", input))
        )

    gallery.write("coastal-meadow", tmp_path)
    page.goto(launch(tmp_path).url)
    page.get_by_label("File name").fill("meadow.yaml")
    button(page, "New graph").click()
    for file, kind in (("plots.csv", "table"), ("drivers.tif", "stack")):
        button(page, "+ Add data").click()
        page.get_by_role("button", name=file).click()
        if kind == "table":
            page.get_by_label("CRS").fill("EPSG:3301")
        button(page, f"Add the {kind}").click()
        expect(node(page, file.partition(".")[0])).to_be_visible()

    drop_wire("plots", "", (520, 90), "sample.points · table")
    wire("drivers", "", "points", "stack")
    drop_wire("points", "table", (900, 90), "ml.fit · table")
    expect(node(page, "fit")).to_contain_text("ml.fit")
    for setting, value in (("column", "biomass"), ("id", "plot")):
        set_setting(page, setting, value)
    page.get_by_role("button", name="cv.groups").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value("groups")
    set_setting(page, "column", "transect")
    wire("groups", "cv", "fit", "cv")
    drop_wire("fit", "model", (560, 260), "ml.predict · model")
    wire("drivers", "", "predict", "predictors")
    expect_states(page, predict="stale")
    button(page, "Preview fit.scores").click()
    expect(page.get_by_role("cell", name="pooled")).to_be_visible()
    button(page, "Preview predict.map").click()
    expect(page.get_by_label("Legend")).to_contain_text("outside")
    expect(page.locator(".leaflet-tile-loaded").first).to_be_visible()


DERIVED = """\
format: 1
inputs:
  carbon: {map: carbon.tif}
  drivers: {stack: drivers.tif}
nodes:
  coarse: {tool: raster.align, inputs: {layers: [carbon, drivers]}, settings: {cell_size: 70}}
"""


def test_reader_options_are_set_in_the_form_and_support_follows_onto_the_screen(page, launch, project):
    write_raster(project / "carbon.tif", {"carbon": np.random.default_rng(0).random((45, 70))})
    write_raster(project / "carbon.support.tif", {"support": np.full((45, 70), 3, "uint8")})
    (project / "derived.yaml").write_text(DERIVED)
    page.goto(launch(project / "derived.yaml").url)
    categorical = page.locator('[data-setting="categorical"]')

    select(page, "coarse")
    categorical.get_by_role("button", name="(none)").click()
    assert "categorical: false" in saved(page, project / "derived.yaml")
    select(page, "drivers")
    categorical.get_by_role("button", name="soil").click()
    set_setting(page, "units", "{height: ft}")
    set_setting(page, "crs", "EPSG:32618")
    expect(page.locator('[data-setting="crs"]')).to_have_class(re.compile("changed"))
    options = YAML(typ="safe").load(saved(page, project / "derived.yaml"))["inputs"]["drivers"]
    assert options == {
        "stack": "drivers.tif",
        "categorical": ["soil"],
        "units": {"height": "ft"},
        "crs": "EPSG:32618",
    }

    button(page, "Run all").click()
    button(page, "Preview coarse.stack").click()
    expect(page.get_by_label("Legend")).to_contain_text("outside")
    page.mouse.click(*centre(page.locator(".leaflet-container")))
    expect(page.get_by_label("Cell", exact=True)).to_contain_text(
        re.compile("outside.*cells that it came from")
    )
