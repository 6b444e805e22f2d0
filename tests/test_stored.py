"""Files of every format version still open, and give the results that they gave when they were saved."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, filled

import toolbox as tb
from toolbox import graph
from toolbox.tools.ml.files import model_file, rule_file

FOLDERS = sorted((ROOT / "tests/stored").iterdir())
DERIVED = ["lower", "upper"]
"""A model stores its held-out errors, and each release sets the widths of intervals from them."""


@pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_stored_files_give_the_same_results(folder, tmp_path):
    files = tb.run(folder / "graph.yaml", tmp_path).files

    assert {file.name for file in files} == {file.name for file in (folder / "expected").iterdir()}
    for file in files:
        expected = folder / "expected" / file.name
        if file.suffix == ".csv":
            found, saved = (
                pd.read_csv(path).drop(columns=DERIVED, errors="ignore") for path in (file, expected)
            )
            pd.testing.assert_frame_equal(found, saved, rtol=1e-9)
        else:
            np.testing.assert_array_equal(filled(tb.read_stack(file)), filled(tb.read_stack(expected)))


def test_the_newest_folder_has_todays_formats():
    newest = FOLDERS[-1]
    with zipfile.ZipFile(newest / "forest.model") as archive:
        assert json.loads(archive.read("model.json"))["format"] == model_file.FORMAT
    assert json.loads((newest / "rule.json").read_bytes())["format"] == rule_file.FORMAT
    assert (newest / "graph.yaml").read_text().startswith(f"format: {graph.FORMAT}\n")
