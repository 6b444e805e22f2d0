"""What help, signatures and a type checker say about tools and readers."""

import doctest
import inspect
import pydoc
import re
import subprocess
import sys
from pathlib import Path
from typing import get_type_hints

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, code_blocks, placed

import toolbox as tb
from toolbox.registry import load_tools
from toolbox.schemas import generate_files
from toolbox.tools import ml, raster

pytestmark = pytest.mark.usefixtures("here")

WITH_EXAMPLES = [
    ml.fit, ml.predict, ml.aoa, ml.importance, ml.partial, ml.potential,
    tb.read_map, tb.read_stack, tb.read_table, tb.save,
]  # fmt: skip
MISTAKES = """
import numpy as np
import toolbox as tb
from toolbox.tools import cv, ml, raster

model = tb.read_model("carbon.model")
result = ml.predict(model="carbon.model", predictors={"a": "a.tif", "b": np.eye(2)})
high: tb.Map = (2 * result.map + 1 > 3) & ~(result.di == 0)
some: tb.Stack = tb.read_stack(["a.tif", high], categorical=("a",), crs=high.crs)[["a"]]
raster.reclassify(map=high, classes={1: 2})
ml.fit(table="plots.csv", colum="carbon")  # call-arg
ml.fit(table="plots.csv", n_estimators="many")  # arg-type
ml.fit(table="plots.csv", cv=5)  # arg-type
ml.predict(model=model, predictors=3)  # arg-type
ml.predict(model=model, predictors=some, support="masked")  # arg-type
ml.predict(model=high, predictors=some)  # arg-type
cv.blocks(size="large")  # arg-type
tb.read_table("plots.csv", seperator=";")  # call-arg
tb.read_map("a.tif", nodata="-9999")  # arg-type
result.mpa  # attr-defined
result.map.reed()  # union-attr
model.nmes  # attr-defined
count: int = ml.fit(table="plots.csv").model  # assignment
high + "1"  # arg-type
"""


@pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
@pytest.mark.parametrize("function", WITH_EXAMPLES, ids=lambda function: function.__name__)
def test_the_example_in_the_help_runs(function):
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(function), {}, function.__name__, None, 0)
    report = []

    result = doctest.DocTestRunner().run(example, out=report.append)

    assert result.attempted and not result.failed, "".join(report)


def test_examples_stay_out_of_schemas_and_forms():
    assert [name for name, text in generate_files().items() if ">>>" in text] == []


def test_help_shows_the_types_defaults_and_outputs_of_every_tool():
    for tool in load_tools().values():
        signature, text = inspect.signature(tool), pydoc.render_doc(tool, renderer=pydoc.plaintext)
        assert list(signature.parameters) == list(tool.args.model_fields)
        assert f"{tool.__name__}(*, " in text
        assert all(f" {name} : " in text for name in signature.parameters)
        assert "Annotated" not in text and "Returns" in text

    signature = inspect.signature(ml.fit)
    assert str(signature.parameters["n_estimators"]) == "n_estimators: int = 100"
    assert "scores" in signature.return_annotation.model_fields
    assert "heldout : Table | None" in ml.fit.__doc__


def test_completion_offers_the_outputs_and_learns_their_types_without_computing_them():
    fitted = ml.fit(predictors={"a": np.eye(6)}, target=np.eye(6) / 2, n_estimators=2)

    assert dir(fitted) == [
        "confusion",
        "coverage",
        "heldout",
        "importance",
        "model",
        "notes",
        "roc",
        "scores",
    ]
    assert get_type_hints(inspect.getattr_static(fitted, "importance").fget) == {"return": pd.DataFrame}


def test_a_reader_shows_its_options():
    assert inspect.signature(tb.read_map).parameters["band"].annotation == int | str | None
    assert "decimal : Literal['.', ','] | None, default None" in pydoc.render_doc(tb.read_table)


def test_the_crs_of_a_map_serves_as_a_setting():
    layers = placed({"a": np.eye(4) / 2})

    assert raster.align(layers=layers, crs=layers.crs).crs == layers.crs


def test_mypy_accepts_the_manual_and_finds_each_mistake():
    scripts = {"mistakes.py": MISTAKES}
    for page in (ROOT / "README.md", ROOT / "docs/python.md", ROOT / "docs/tutorial-python.md"):
        blocks = [code for language, _, code in code_blocks(page) if language == "python"]
        scripts[f"page_{page.stem.replace('-', '_')}.py"] = "\n".join(blocks)
    for name, code in scripts.items():
        Path(name).write_text(code, encoding="utf-8")
    expected = [
        ("mistakes.py", str(number), line.partition("  # ")[2])
        for number, line in enumerate(MISTAKES.splitlines(), 1)
        if "  # " in line
    ]

    # In the project's folder it has the project's strict settings, and the cache that linting left.
    command = [sys.executable, "-m", "mypy", *(str(Path(name).resolve()) for name in scripts)]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout

    assert (
        re.findall(r"(mistakes.py|page_\w+.py):(\d+): error: .*\[([\w-]+)\]$", found, re.MULTILINE)
        == expected
    ), found
