"""Runs the examples in the manual, and follows its links."""

import re
import runpy

import numpy as np
import pytest
from helpers import ROOT, landscape, rows_of, target_of, write_raster

import toolbox as tb
from toolbox import registry
from toolbox.registry import all_tools

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{language}")
    for page in PAGES
    for language, code in re.findall(
        r"```(python|yaml)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL
    )
]


@pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_an_example_runs(tmp_path, monkeypatch, language, code):
    layers = landscape(shape=(600, 600))
    write_raster(tmp_path / "drivers.tif", layers)
    plots = rows_of(layers).sample(150, random_state=0)
    row, column = np.divmod(plots.index, 600)
    plots = plots.assign(carbon=target_of(plots, "values"), x=500_015 + 30 * column, y=4_599_985 - 30 * row)
    plots.to_csv(tmp_path / "plots.csv", index=False)
    (tmp_path / "example").write_text(code, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(registry.tool.__globals__, "_TOOLS", all_tools())  # an example may declare a tool

    if language == "yaml":
        assert tb.run("example").files
    elif tool := runpy.run_path("example").get("threshold"):
        assert tool(map=np.array([[0.2, 0.7]])).read().tolist() == [[0, 1]]
    else:
        assert list(tmp_path.glob("*.tif")) != [tmp_path / "drivers.tif"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
