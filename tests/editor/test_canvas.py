"""Selecting, copying, wiring and placing nodes, and finding tools."""

import pytest
from page_helpers import button, node, saved, select
from playwright.sync_api import expect
from ruamel.yaml import YAML

LONG = "format: 1\ninputs: {step_0: {map: ../drivers.tif, band: 1}}\nnodes:\n" + "".join(
    f"  step_{i + 1}: {{tool: raster.focal, inputs: {{map: step_{i}}}, settings: {{radius: 90}}}}\n"
    for i in range(19)
)


@pytest.fixture
def editor(page, launch, project):
    (project / "more").mkdir()
    (project / "more/long.yaml").write_text(LONG)
    page.goto(launch(project / "soil.yaml").url)
    expect(page.locator(".react-flow__edge")).to_have_count(5)
    return page


def read_saved(page, path):
    return YAML(typ="safe").load(saved(page, path))


def choose(page, target, action, **where):
    target.click(button="right", **where)
    page.get_by_role("menuitem", name=action, exact=True).click()


def open_long(page):
    button(page, "Open").click()
    button(page, "Open a file").click()
    for name in ("more/", "long.yaml"):
        page.locator("dialog").get_by_role("button", name=name).click()
    expect(node(page, "step_19")).to_be_visible()


def positions(page):
    return page.locator(".react-flow__node").evaluate_all(
        "nodes => Object.fromEntries(nodes.map(node => [node.dataset.id, node.style.transform]))"
    )


def expect_in_view(page, name):
    expect(node(page, name)).to_be_in_viewport(ratio=0.99)


def test_keys_and_clicks_act_on_what_is_shown_as_selected(editor, project):
    page, waiting = editor, []
    select(page, "blocks")
    page.keyboard.press("Delete")
    expect(node(page, "blocks")).to_have_count(0)
    page.keyboard.press("Control+z")
    expect(node(page, "blocks")).to_be_visible()
    select(page, "/carbon.tif")
    page.keyboard.press("Delete")
    expect(node(page, "/carbon.tif")).to_have_count(0)

    select(page, "fit")
    chips = page.locator('[data-setting="columns"] .chips')
    expect(chips).to_contain_text("rain")
    page.route("**/api/edit*", lambda route: waiting.append(route))  # All of this comes before any answer.
    page.get_by_label("Name", exact=True).fill("forest")
    for name in ("rain", "height"):
        chips.get_by_role("button", name=name).click()
    page.keyboard.press("Backspace")
    page.get_by_label("Note").fill("Deep trees")
    page.get_by_label("max_depth").click()
    page.keyboard.type("45")
    page.unroute("**/api/edit*")
    expect(node(page, "forest")).to_be_visible()
    for key in ("Backspace", "Enter", "Backspace"):
        page.keyboard.press(key)

    assert waiting
    nodes = read_saved(page, project / "soil.yaml")["nodes"]
    assert list(nodes) == ["predict", "forest", "blocks"] and nodes["forest"]["note"] == "Deep trees"
    assert nodes["forest"]["settings"] == {"n_estimators": 5, "columns": ["rain", "height"], "max_depth": 4}


def test_the_mouse_alone_copies_deletes_and_unwires_and_paths_follow_into_another_folder(editor, project):
    page, wires = editor, editor.locator(".react-flow__edge")
    select(page, "fit")
    expect(page.get_by_role("combobox", name="cells", exact=True).locator("option")).to_have_text(["(none)"])
    folds = page.get_by_role("combobox", name="cv", exact=True)
    folds.focus()
    folds.select_option("")
    expect(wires).to_have_count(4)
    page.keyboard.press("Control+z")
    expect(folds).to_have_value("blocks")

    page.get_by_label("Edge from predict to /carbon.tif").click(force=True)
    button(page, "Remove the wire").click()
    expect(wires).to_have_count(4)
    choose(page, node(page, "fit").locator("strong"), "Duplicate")
    expect_in_view(page, "fit_2")
    expect(wires).to_have_count(6)
    button(page, "Unwire").click()
    expect(wires).to_have_count(4)
    choose(page, node(page, "fit_2").locator("strong"), "Delete")
    expect(node(page, "fit_2")).to_have_count(0)
    select(page, "plots")
    node(page, "fit").locator("strong").click(modifiers=["Control"])
    button(page, "Copy").click()
    saved(page, project / "soil.yaml")

    open_long(page)
    choose(page, page.locator(".react-flow__pane"), "Paste", position={"x": 60, "y": 60})

    expect(node(page, "plots")).not_to_contain_text("does not exist")
    graph = read_saved(page, project / "more/long.yaml")
    assert graph["inputs"]["plots"] == {"table": "../plots.csv", "x": "x", "y": "y", "crs": "EPSG:32618"}
    assert graph["nodes"]["fit"] == {
        "tool": "ml.fit",
        "inputs": {"table": "plots"},
        "settings": {"n_estimators": 5},
    }


def test_tools_are_found_and_land_in_view_and_all_nodes_keep_their_places(editor, project):
    page, entries = editor, editor.locator(".palette .entry code")
    main = ["ml.fit", "ml.predict", "ml.aoa", "ml.importance", "ml.partial", "ml.potential"]
    assert entries.all_inner_texts()[:7] == [*main, "raster.align"]
    for word, best in {
        "classification": "ml.fit", "regression": "ml.fit", "extract": "sample.points",
        "reproject": "raster.align", "resampling": "raster.align", "cross validation": "cv.blocks",
        "cross-validation": "cv.blocks", "accuracy": "ml.score", "export": "Add an output",
    }.items():  # fmt: skip
        page.get_by_label("Search tools").fill(word)
        expect(entries.first).to_have_text(best)
    entries.first.click()
    page.keyboard.type("scores")
    page.keyboard.press("Enter")
    expect_in_view(page, "/fit_scores.csv")
    saved(page, project / "soil.yaml")

    open_long(page)
    for name in ("step_0", "step_6", "step_19"):
        expect_in_view(page, name)
    pixels = (
        node(page, "step_19")
        .locator("strong")
        .evaluate(
            "e => parseFloat(getComputedStyle(e).fontSize) * e.getBoundingClientRect().width / e.offsetWidth"
        )
    )
    assert pixels >= 11
    for _ in range(8):
        button(page, "Zoom In").click()
    for name in ("aoa", "aoa_2"):
        page.keyboard.press("Control+k")
        page.keyboard.type("extrapolation")
        page.keyboard.press("Enter")
        expect_in_view(page, name)
    before = positions(page)
    assert set(read_saved(page, project / "more/long.yaml")["layout"]) == set(before)
    page.reload()
    expect(node(page, "aoa_2")).to_be_visible()
    assert positions(page) == before
