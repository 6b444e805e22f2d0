"""Every setting can be given in its form, and the form offers what the setting takes."""

import json

import geopandas
import pandas as pd
import pytest
from page_helpers import button, node, saved, select
from playwright.sync_api import expect
from ruamel.yaml import YAML

import toolbox as tb
from toolbox.io.saving import SaveOptions
from toolbox.registry import load_kinds, load_tools
from toolbox.registry.schema import build_fields_schema

FREE_TEXT = {
    "cv.split fold", "raster.calc expression", "raster.calc name", "raster.mosaic name", "table.filter where",
    "report.applicability title", "sample.background column", "raster.calc units", "report.map title",
    "report.map label", "report.map units", "report.map points_label", "report.map outlines_label",
}  # fmt: skip


def all_settings():
    """As (section, tool or kind, name, schema)."""
    owners = [
        ("nodes", id, build_fields_schema(tool.args, list(tool.settings)))
        for id, tool in load_tools().items()
    ]
    owners += [
        ("inputs", name, build_fields_schema(kind.options))
        for name, kind in load_kinds().items()
        if kind.options
    ]
    owners += [("outputs", "file", build_fields_schema(SaveOptions))]
    return [(*owner, *setting) for *owner, whole in owners for setting in whole["properties"].items()]


def forms_of(schema):
    if "anyOf" not in schema:
        return [schema]
    return [form for choice in schema["anyOf"] for form in forms_of(choice)]


def words_of(form):
    fixed = {"boolean": [True, False], "null": [None]}.get(form.get("type"), [])
    return form.get("enum") or ([form["const"]] if "const" in form else fixed)


def shape_of(form):
    """All that decides which controls a form gets."""
    inner = form.get("items") or form.get("additionalProperties")
    own = (
        "word"
        if "enum" in form or "const" in form
        else form.get("type", "unknown").replace("integer", "number")
    )
    return (own, "maxItems" in form, *sorted(set(map(shape_of, forms_of(inner))) if inner else ()))


def one_of_each_shape():
    """Each choice of a setting counts on its own, and beside the other choices that it has."""
    found = {}
    for section, owner, name, schema in all_settings():
        forms = [f for f in forms_of(schema) if f.get("type") != "null" or schema.get("default") is not None]
        for form in forms:
            shapes = shape_of(form), frozenset(map(shape_of, forms)), "crs" in name
            found.setdefault(shapes, (section, owner, name, schema, form))
    return list(found.values())


def enter(control, value):
    text = value if isinstance(value, str) else json.dumps(value)
    if control.evaluate("control => control.tagName") == "SELECT":
        control.select_option(text)
    else:
        control.fill(text)
        control.press("Enter")
    return value


def example_of(form):
    return (
        words_of(form)[-1]
        if words_of(form)
        else {"string": "a: b", "integer": 7, "number": 1.0}[form["type"]]
    )


def give(place, form):
    """Fills in the controls as a user would, and returns the value that this should give."""
    controls = place.locator("input, select:not([title])")
    inner = form.get("items") or form.get("additionalProperties")
    item = inner and next((f for f in forms_of(inner) if f.get("type") == "number"), forms_of(inner)[0])
    if form.get("type") == "object":
        key = enter(controls.first, "1985")
        value = place.locator(".pair, .stacked").first.locator("> :nth-child(2)")
        if item.get("type") == "array":
            return {int(key): give(value, item)}
        return {int(key): enter(controls.nth(1), example_of(item))}
    if form.get("type") != "array":
        return enter(controls.first, example_of(form))
    if item.get("type") == "array":
        return [give(place.locator(".row").nth(row), item) for row in (0, 1)]
    if "maxItems" in form:
        as_item = str if item.get("type") == "string" else float
        return [enter(controls.nth(at), as_item(at + 0.5)) for at in range(form["maxItems"])]
    if not words_of(item):
        return [enter(controls.first, example_of(item))]
    before = [chip.text_content() for chip in place.locator("[aria-pressed=true]").all()]
    word = next(word for word in words_of(item) if word not in before)
    place.get_by_role("button", name=word, exact=True).click()
    return [*before, word]


def test_every_shape_of_setting_is_given_without_yaml(page, launch, project):
    cases, expected = one_of_each_shape(), []
    graph = {"format": 1, "inputs": {}, "nodes": {}, "outputs": {}, "layout": {}}
    for at, (section, owner, name, schema, _) in enumerate(cases):
        # A setting for another method shows once it is in the file.
        given = {name: schema["default"]} if "x-only" in schema or "x-needs" in schema else {}
        entries = {"nodes": {"tool": owner, "settings": given}, "inputs": {owner: "none"}, "outputs": None}
        graph[section][f"p{at}"] = entries[section]
        graph["layout"][f"{'/' if section == 'outputs' else ''}p{at}"] = [at % 9 * 300, at // 9 * 650]
    YAML().dump(graph, project / "all.yaml")
    page.goto(launch(project / "all.yaml").url)

    for id, (_, _, name, _, form) in zip(graph["layout"], cases, strict=True):
        select(page, id)
        field = page.locator(f'[data-setting="{name}"]')
        expect(field.get_by_placeholder("YAML")).to_have_count(0)
        shape = {"array": "a list", "object": "by name"}.get(form.get("type"), "one value")
        if (button := field.locator(".shapes").get_by_role("button", name=shape)).count():
            button.click()
        if form.get("type") == "boolean" and field.locator(".chips").count():
            field.get_by_role("button", name="(all)").click()
            expected.append(True)
        else:
            expected.append(give(field, form))
    found = YAML(typ="safe").load(saved(page, project / "all.yaml"))

    parts = [(found[section][f"p{at}"], name) for at, (section, _, name, _, _) in enumerate(cases)]
    assert [repr(part.get("settings", part).get(name)) for part, name in parts] == list(map(repr, expected))


def test_every_setting_that_takes_a_name_says_where_its_names_come_from():
    def takes_text(schema):
        forms = forms_of(schema)
        inner = [form["items"] for form in forms if "items" in form]
        return any(f.get("type") == "string" and not words_of(f) for f in forms) or any(
            map(takes_text, inner)
        )

    unmarked = {
        f"{owner} {name}"
        for _, owner, name, schema in all_settings()
        if takes_text(schema) and not any(mark in str(schema) for mark in ("x-offers", "x-suggests", "'crs'"))
    }
    assert {each for each in unmarked if not each.startswith("example.")} == FREE_TEXT


OFFERING = """\
format: 1
inputs:
  book: {table: book.xlsx, sheet: plots, x: x, y: y}
  field: {table: field.gpkg, sheet: cores}
  drivers: {stack: drivers.tif}
  height: {map: drivers.tif, band: height}
  cover: {map: cover.tif}
nodes:
  points: {tool: sample.points, inputs: {table: book, stack: drivers}}
  groups: {tool: cv.groups}
  fit: {tool: ml.fit, inputs: {table: points}, settings: {column: carbon}}
  judged: {tool: ml.fit, inputs: {table: field, cv: groups}}
  partial: {tool: ml.partial, inputs: {model: fit.model}}
  join: {tool: table.join, inputs: {table: book, other: field}}
  sums: {tool: table.aggregate, inputs: {table: join}}
  change: {tool: stack.persistence, inputs: {stack: cover}}
  terrain: {tool: raster.terrain, inputs: {map: height}}
"""


@pytest.fixture
def offering(project):
    with pd.ExcelWriter(project / "book.xlsx") as book:
        pd.DataFrame({"x": [1, 2], "y": [3, 4], "carbon": [5, 6]}).to_excel(
            book, sheet_name="plots", index=False
        )
        pd.DataFrame({"a": [1], "b": [2]}).to_excel(book, sheet_name="other", index=False)
    for layer, column in (("cores", "depth"), ("roads", "width")):
        shapes = geopandas.GeoDataFrame({column: [1]}, geometry=geopandas.points_from_xy([0], [0]), crs=4326)
        shapes.to_file(project / "field.gpkg", layer=layer)
    soil = tb.read_map(project / "drivers.tif", band="soil")
    rules = {"ranges": [[None, 1.5, 1], [1.5, None, 2]], "labels": {1: "field", 2: "forest"}}
    tb.save({project / "cover.tif": load_tools()["raster.reclassify"](map=soil, **rules)})
    (project / "offering.yaml").write_text(OFFERING)


def test_names_come_from_the_input_that_a_setting_is_about(api, offering):
    def offers(part):
        return api.post("/offers", json={"path": "offering.yaml", "text": OFFERING, "part": part}).json()

    layers = ["height", "rain", "soil"]
    assert offers("book") == {"names:": ["x", "y", "carbon"], "sheets:": ["plots", "other"]}
    assert offers("field") == {"names:": ["depth"], "sheets:": ["cores", "roads"]}
    assert offers("height")["names:"] == layers
    assert offers("fit")["names:table"] == ["carbon", *layers]
    assert offers("partial") == {"names:model": layers}
    assert offers("groups") == {"names:training,table": ["depth"]}
    assert offers("join") == {"names:table": ["carbon"], "names:other": ["depth"]}
    assert offers("sums") == {"names:table": ["carbon", "depth"]}
    assert offers("change") == {"classes:stack": ["field", "forest"]}


def test_chips_and_pickers_show_those_names_and_add_data_asks_for_what_is_open(
    page, launch, project, offering
):
    def field(name):
        return page.locator(f'[data-setting="{name}"]')

    page.goto(launch(project / "offering.yaml").url)
    expect(node(page, "book")).to_contain_text("no CRS")
    select(page, "terrain")
    expect(field("measures").locator(".chips button")).to_contain_text(["slope", "aspect", "curvature"])
    expect(field("measures")).not_to_contain_text("height")
    select(page, "change")
    field("later").get_by_role("button", name="forest").click()
    select(page, "field")
    field("sheet").locator("select").select_option("roads")
    expect(field("text").locator(".chips button")).to_have_text(["width"])

    button(page, "+ Add data").click()
    page.get_by_role("button", name="book.xlsx").last.click()
    expect(button(page, "Add the table")).to_be_disabled()
    page.get_by_label("Sheet or layer").select_option("plots")
    expect(page.locator("dialog .problem")).to_contain_text("no CRS")
    expect(button(page, "Add the table")).to_be_disabled()
    page.locator("dialog").get_by_label("CRS").fill("local")
    button(page, "Add the table").click()
    expect(node(page, "plots")).to_be_visible()

    graph = YAML(typ="safe").load(saved(page, project / "offering.yaml"))
    assert graph["nodes"]["change"]["settings"] == {"later": ["forest"]}
    assert graph["inputs"]["plots"] == {
        "table": "book.xlsx",
        "sheet": "plots",
        "x": "x",
        "y": "y",
        "crs": "local",
    }
