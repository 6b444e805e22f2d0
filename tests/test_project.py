"""The gallery, the schemas and the packaging."""

import json
import tomllib

import jsonschema
import pytest
from helpers import ROOT
from ruamel.yaml import YAML

import toolbox as tb
from toolbox import gallery
from toolbox.schemas import schema_files


def test_schemas_are_current():
    stored = {file.name: file.read_text(encoding="utf-8") for file in (ROOT / "schemas").iterdir()}
    assert stored == schema_files(), "run: python -m toolbox.schemas schemas"


@pytest.mark.parametrize("name", gallery.summaries())
def test_the_graph_schema_accepts_an_example_and_refuses_a_misspelling(name):
    schema = json.loads((ROOT / "schemas/graph.json").read_text(encoding="utf-8"))
    text = (ROOT / "gallery" / f"{name}.yaml").read_text(encoding="utf-8")

    jsonschema.validate(YAML(typ="safe").load(text), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(YAML(typ="safe").load(text.replace("settings: {", "settings: {z")), schema)
    assert (ROOT / "gallery" / f"{name}.png").exists()


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {
        file.parent.relative_to(ROOT)
        for top in ("toolbox", "tools", "gallery")
        for file in (ROOT / top).rglob("*.py")
    }
    assert set(listed) == {"toolbox." * (f.parts[0] != "toolbox") + ".".join(f.parts) for f in folders}


def test_plum_island(tmp_path):
    tb.run(gallery.write("plum-island", tmp_path))

    observed = tb.read_map(tmp_path / "landuse.tif", band="1999").read()
    predicted = tb.read_map(tmp_path / "results/landuse_predicted.tif")
    states = tb.read_map(tmp_path / "results/landuse_predicted.support.tif").read()
    assert (predicted.read() == observed).mean() > 1.5 * (observed == 1).mean()  # forest is the commonest
    assert [category.name for category in predicted.categories.values()] == ["forest", "built", "other"]
    assert abs(tb.read_stack(tmp_path / "results/probability.tif").read().sum(axis=0) - 1).max() < 1e-6
    assert set(states.compressed()) == {1, 2, 3}
    assert states.count() == observed.count()


def test_an_example_is_written_again_but_never_over_an_edit(tmp_path):
    graph = gallery.write("plum-island", tmp_path)
    assert gallery.write("plum-island", tmp_path) == graph
    graph.write_text("mine")
    with pytest.raises(tb.ToolboxError, match="graph.yaml exists"):
        gallery.write("plum-island", tmp_path)
    assert graph.read_text() == "mine"
