"""The generated schemas and tool reference."""

import json
import re

import jsonschema
import pytest
from helpers import ROOT
from ruamel.yaml import YAML

from toolbox import gallery
from toolbox.schemas import generate_files


def test_the_schemas_the_stubs_and_the_tool_reference_are_current():
    files = [*(ROOT / "schemas").iterdir(), ROOT / "docs/tools.md", ROOT / "toolbox/__init__.pyi"]
    files += ROOT.glob("tools/*/__init__.pyi")
    stored = {file.relative_to(ROOT).as_posix(): file.read_text(encoding="utf-8") for file in files}
    assert stored == generate_files(), "run: python dev.py generate"


@pytest.mark.parametrize("name", gallery.list_summaries())
def test_the_graph_schema_accepts_an_example_and_refuses_a_misspelling(name, tmp_path):
    text = gallery.write(name, tmp_path).read_text(encoding="utf-8")
    schema = json.loads((tmp_path / re.search(r"\$schema=(.*)", text)[1]).read_text(encoding="utf-8"))

    def validate(text):
        dates_as_text = json.dumps(YAML(typ="safe").load(text), default=str)  # as text editors read them
        jsonschema.validate(json.loads(dates_as_text), schema)

    validate(text)
    with pytest.raises(jsonschema.ValidationError):
        validate(text.replace("settings: {", "settings: {z"))
