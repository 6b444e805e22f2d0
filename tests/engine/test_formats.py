"""Each row of the table of formats works wherever files are read, saved or listed."""

import subprocess
import sys

import geopandas as gpd
import pytest

import toolbox as tb
from toolbox.editor.data_files import list_folder
from toolbox.editor.workspace import Workspace
from toolbox.io.formats import FORMATS, list_saved_endings
from toolbox.io.table.contents import list_columns
from toolbox.values.table.description import Column, TableDescription, describe_table, description_of


@pytest.mark.parametrize("ending", list_saved_endings("table"))
def test_a_saved_table_keeps_its_values_and_description_and_lists_its_columns(tmp_path, ending):
    table = gpd.GeoDataFrame({"depth": [0.5, 2.5]}, geometry=gpd.points_from_xy([1, 2], [3, 4]), crs=4326)
    describe_table(table, TableDescription().with_columns({"depth": Column("predictor", units="m")}))
    (file,) = tb.save({tmp_path / f"a{ending}": table})
    back = tb.read_table(file)

    assert back["depth"].tolist() == [0.5, 2.5] and description_of(back)["depth"].units == "m"
    assert "depth" in list_columns(file, None, None, None)


def test_the_editor_lists_every_ending(tmp_path):
    expected = {f"a{ending}": row.holds for row in FORMATS for ending in row.endings if row.handler}
    for name in expected:
        (tmp_path / name).touch()
    entries = list_folder(Workspace(tmp_path), ".")["entries"]
    assert {entry["name"]: entry["type"] for entry in entries} == expected


def test_loading_the_handlers_imports_no_slow_library():
    code = (
        "import sys; from toolbox.io.formats import FORMATS; [row.make_handler() for row in FORMATS]; "
        "print(*{'pandas', 'pyarrow', 'xarray', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
