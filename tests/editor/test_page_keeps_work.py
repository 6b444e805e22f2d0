"""In a real browser: no edit or typed text is lost, and the page says what is true of runs and files."""

import re

from helpers import landscape, write_raster
from page_helpers import button, expect_states, node, saved, select, set_setting
from playwright.sync_api import expect


def test_drafts_outlive_their_tabs_and_an_unedited_graph_follows_its_file(page, launch, project):
    file, url = project / "soil.yaml", launch(project / "soil.yaml").url
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto(url)
        select(tab, "fit")
    set_setting(other, "max_depth", "3")
    expect(other.locator(".file")).to_contain_text("not saved")
    page.evaluate("dispatchEvent(new Event('focus'))")
    button(page, "Open that draft").click()
    expect(page.locator(".banner")).to_contain_text("Your unsaved edits are back")
    set_setting(other, "max_depth", "4")
    button(other, "Open").click()
    expect(other.get_by_label("Drafts")).to_contain_text("open here")
    other.close()

    page.evaluate("dispatchEvent(new Event('focus'))")
    page.reload()
    expect(page.locator(".banner")).to_contain_text("Your unsaved edits are back")
    button(page, "Open").click()
    expect(page.get_by_label("Drafts").get_by_role("listitem")).to_have_count(1)
    page.get_by_label("File name").fill("soil")
    button(page, "New graph").click()
    expect(page.get_by_role("dialog")).to_contain_text("soil.yaml exists already")
    button(page, "Open it").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    button(page, "Discard").click()
    expect(button(page, "Discard")).to_be_disabled()

    file.write_text(file.read_text().replace("  fit:\n", "  fit:\n    note: theirs\n"))
    expect(node(page, "fit")).to_contain_text("theirs")
    expect(page.locator(".banner")).to_have_count(0)
    button(page, "Undo").click()
    button(page, "Save").click()
    button(page, "Overwrite it").click()
    expect(page.locator(".file")).not_to_contain_text("not saved")
    assert "max_depth: 4" in file.read_text()


def test_typed_text_outlives_escape_a_reload_and_a_lost_connection(page, launch, project):
    file, text = project / "soil.yaml", page.get_by_label("YAML text")
    page.goto(launch(file).url)

    def type_line(line):
        text.press("Control+End")
        page.keyboard.insert_text(line + "\n")

    button(page, "YAML and Python").click()
    type_line("# escaped")
    page.keyboard.press("Escape")
    button(page, "YAML and Python").click()
    type_line("# saved")
    page.keyboard.press("Control+s")
    expect(page.get_by_role("alert")).to_contain_text("Saved")
    assert file.read_text().endswith("# escaped\n# saved\n")
    type_line("\tbroken")
    page.reload()
    expect(text).to_have_value(file.read_text() + "\tbroken\n")
    line = str(len(file.read_text().splitlines()) + 1)
    expect(page.get_by_role("dialog").get_by_label("Problems")).to_contain_text(f"Line {line}")
    expect(page.locator(".line-numbers .wrong")).to_have_text(line)
    page.keyboard.press("Escape")
    button(page, "Discard").click()

    select(page, "fit")
    page.get_by_label("Note").fill("reloaded")
    page.reload()
    expect(node(page, "fit")).to_contain_text("reloaded")

    select(page, "blocks")
    page.route("**/api/**", lambda route: route.abort())
    page.get_by_label("Note").fill("unheard")
    expect(page.get_by_role("alert")).to_contain_text("was not done")
    expect(page.locator(".banner.problem")).to_contain_text("out of reach")
    page.unroute("**/api/**")
    expect(node(page, "blocks")).to_contain_text("unheard")
    assert re.findall(r"note: (\w+)", saved(page, file)) == ["reloaded", "unheard"]


def test_a_run_ends_with_its_summary_and_map_and_its_states_stay_true(page, launch, project):
    with (project / "plots.csv").open("a") as plots:
        plots.write("1,1,3,,500100,4598100\n")  # A record without a target gives a warning.
    page.goto(launch(project / "soil.yaml").url)
    summary, output = page.get_by_label("Summary of the run"), "/carbon.tif"

    button(page, "Run all").dblclick()

    expect(summary).to_contain_text(re.compile("1 warning.*Left out 1 of 401.*outside.*results/carbon.tif"))
    expect(page.get_by_label("Preview", exact=True)).to_contain_text("predict.map")
    expect_states(page, fit="done", **{output: "saved"})
    page.set_viewport_size({"width": 1024, "height": 700})
    for part in page.locator(".react-flow__node").all():
        expect(part).to_be_in_viewport(ratio=0.99)
    assert page.locator(".toolbar .state").evaluate("text => text.scrollWidth <= text.clientWidth")
    page.reload()
    expect_states(page, **{output: "saved"})
    (project / "results/carbon.tif").unlink()
    expect_states(page, predict="done", **{output: "stale"})
    write_raster(project / "drivers.tif", landscape(5))
    expect_states(page, predict="stale")

    expect(page.locator(".toolbar output")).to_contain_text("Wrote")
    button(page, "Open").click()
    button(page, "New graph").click()
    expect(page.locator(".file")).to_contain_text("graph.yaml")
    expect(page.locator(".toolbar output")).to_be_empty()
