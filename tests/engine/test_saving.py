import subprocess
import sys
from dataclasses import replace

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
from helpers import UTM, filled, landscape, write_raster
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage

import toolbox as tb
from toolbox.tools import ml
from toolbox.values import Category, Map, Operation


class BoxSum(Operation):
    """Sums 3 x 3 cells, and counts its blocks."""

    def __init__(self, source):
        self.grid, self.parents, self.calls = source.grid, [source], 0

    def compute(self, block, output):
        self.calls += 1
        around = block.read_around(self.parents[0], 1).filled(0)
        return np.ma.MaskedArray(ndimage.convolve(around, np.ones((3, 3)))[1:-1, 1:-1])


def box_sum(source):
    return Map(BoxSum(source), None, "sum", np.dtype(float))


def test_halos_propagate_upstream(layers):
    expected = layers["soil"]
    for _ in range(2):
        expected = ndimage.convolve(expected, np.ones((3, 3)), mode="constant")
    assert_array_equal(filled(box_sum(box_sum(tb.read_map(layers["soil"]))), 7), expected)


def test_one_pass_feeds_every_file(tmp_path, model, layers):
    soil = box_sum(tb.read_map(layers["soil"]))
    result = ml.predict(model=model, predictors=layers | {"soil": soil})
    assert soil.operation.calls == 0

    tb.save({tmp_path / "a.tif": result.map, tmp_path / "b.tif": result.di, tmp_path / "c.png": result.map})

    assert soil.operation.calls == 1


@pytest.mark.parametrize("tiled", [True, False])
def test_a_geotiff_is_tiled_compressed_and_named(tmp_path, tiled):
    layers = landscape(shape=(600, 1100))
    layers["rain"][100:400, 50:700] = np.nan
    stack = tb.read_stack(write_raster(tmp_path / "x.tif", layers, tiled=tiled))

    tb.save({tmp_path / "a.tif": stack, tmp_path / "b.tif": {"from": stack, "dtype": "float64"}})

    for name, dtype in (("a.tif", "float32"), ("b.tif", "float64")):
        with rasterio.open(tmp_path / name) as file:
            assert (file.descriptions, file.crs, file.transform) == (
                tuple(layers),
                UTM["crs"],
                UTM["transform"],
            )
            assert (file.profile["tiled"], file.profile["compress"], file.dtypes[0]) == (
                True,
                "deflate",
                dtype,
            )
            assert_array_equal(file.read(), np.array(list(layers.values()), dtype))


def test_gdal_sees_category_names_and_colours(tmp_path):
    legend = {1: Category("forêt <old>", "#117733"), 3: Category("built")}
    tb.save({tmp_path / "a.tif": replace(tb.read_map(np.uint8([[1, 3]])), categories=legend, nodata=255)})

    rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / "a.vrt", driver="VRT")

    seen = (tmp_path / "a.vrt").read_text(encoding="utf-8")
    assert "<Category>forêt &lt;old&gt;</Category>" in seen
    assert '<Entry c1="17" c2="119" c3="51"' in seen
    assert tb.read_map(tmp_path / "a.tif").categories[3].name == "built"


def test_every_byte_value_survives(tmp_path):
    cells = np.ma.masked_equal(np.arange(256, dtype="uint8").reshape(16, 16), 7)
    tb.save({tmp_path / "a.tif": {"from": tb.read_stack(dict.fromkeys("abcd", cells))}})
    assert tb.read_stack(tmp_path / "a.tif").read().tolist() == [cells.tolist()] * 4


def test_a_failure_leaves_nothing_new_and_keeps_the_old(tmp_path, layers, plots):
    (tmp_path / "a.tif").write_text("earlier result")
    rain, too_large = tb.read_map(layers["rain"]), {"from": layers["soil"], "dtype": "uint8"}

    with pytest.raises(tb.ToolboxError, match="b.tif: the value 500 .* does not fit uint8"):
        tb.save({tmp_path / "a.tif": rain, tmp_path / "new/deep/b.tif": too_large, tmp_path / "c.csv": plots})

    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier result"]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a limit on file size")
def test_a_full_disk_leaves_no_file(tmp_path):
    script = (
        "import numpy, resource, toolbox; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000));"
        "toolbox.save({'a.tif': numpy.random.rand(200, 200)})"
    )
    done = subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, capture_output=True, text=True)

    assert "ToolboxError: a.tif could not be saved" in done.stderr
    assert not list(tmp_path.iterdir())


def test_an_output_never_replaces_an_input(tmp_path, model, drivers):
    before = drivers.read_bytes()
    rasterio.shutil.copy(drivers, tmp_path / "x.vrt", driver="VRT")
    for source in (drivers, tmp_path / "x.vrt"):
        with pytest.raises(tb.ToolboxError, match="is an input"):
            tb.save(
                {
                    tmp_path / ".." / tmp_path.name / drivers.name: ml.predict(
                        model=model, predictors=source
                    ).di
                }
            )
    assert drivers.read_bytes() == before


def test_an_output_never_replaces_a_file_further_upstream(tmp_path, plots, drivers, layers):
    plots.to_csv(tmp_path / "plots.csv", index=False)
    on_table = ml.fit(table=tb.read_table(tmp_path / "plots.csv"), n_estimators=1)
    on_maps = ml.fit(predictors=drivers, target=layers["rain"] > 1, n_estimators=1)
    for outputs in (
        {tmp_path / "plots.csv": on_table.importance},
        {drivers: ml.predict(model=on_maps.model, predictors=layers).map},
    ):
        with pytest.raises(tb.ToolboxError, match="is an input"):
            tb.save(outputs)


def test_mistakes_are_named(tmp_path, model, layers):
    result = ml.predict(model=model, predictors=layers)
    for outputs, message in [
        ({"a.csv": result.map}, 'a map cannot be saved as ".csv"'),
        ({"a.tif": result.map, "a.support.tif": result.di}, "both a.support.tif"),
        ({"a.tif": result.probability}, "nothing to save"),
        ({"a.tif": result}, "one output of a tool"),
        ({"a.tif": {"from": result.map, "dtyp": "int16"}}, 'Did you mean "dtype"'),
    ]:
        with pytest.raises(tb.ToolboxError, match=message):
            tb.save({tmp_path / name: value for name, value in outputs.items()})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "gpkg", "geojson"])
def test_a_table_comes_back(tmp_path, ending):
    columns = {
        "=name": ["=1+1", "a,é", "@x"],
        "v": [0.125, np.nan, -3],
        "fid" if ending == "gpkg" else "n": [1, 1, 3],
    }
    table = gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy([1.5, 2, 3], [4, 5, 6]), crs=4326)

    tb.save({tmp_path / f"t.{ending}": table})

    read = tb.read_table(tmp_path / f"t.{ending}", x="x", y="y", crs=4326)
    pd.testing.assert_frame_equal(read, table, check_dtype=False)


def test_text_never_becomes_a_formula(tmp_path):
    table = pd.DataFrame({"=a": pd.Categorical(["=1+1", "-x"]), "b": [-1, 2]})

    tb.save({tmp_path / "t.csv": table, tmp_path / "t.xlsx": table})

    assert pd.read_csv(tmp_path / "t.csv").to_dict("list") == {"'=a": ["'=1+1", "'-x"], "b": [-1, 2]}
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]} == {"s"}


def test_a_picture_shows_the_prediction_beside_its_support(tmp_path, plots, layers):
    model = ml.fit(
        table=plots.rename(columns={"target": r"$\cost$"}), column=r"$\cost$", n_estimators=2
    ).model
    layers["height"][:20] += 20
    prediction = ml.predict(model=model, predictors=layers).map

    tb.save({tmp_path / "a.png": prediction})

    left, right = np.array_split(np.asarray(Image.open(tmp_path / "a.png").convert("RGB")), 2, axis=1)
    outside = tuple(bytes.fromhex(prediction.support.states.categories[3].colour[1:]))
    assert (left == outside).all(axis=2).mean() == 0
    assert (right == outside).all(axis=2).mean() > 0.2
    assert [axes.get_title() for axes in prediction.plot().axes] == [r"$\cost$, predicted", "support"]


def test_a_map_of_over_2_gb_is_a_bigtiff_with_every_tile_in_its_place(tmp_path):
    cells = np.broadcast_to(np.arange(16_500.0)[:, None] // 100, (16_500, 16_400))
    (path,) = tb.save({tmp_path / "a.tif": {"from": cells, "dtype": "float64"}})
    with rasterio.open(path) as file:
        assert path.read_bytes()[2] == 43
        np.testing.assert_array_equal(file.read(1, window=((0, 16_500), (16_399, 16_400))), cells[:, :1])


def test_coordinates_come_before_a_named_index(tmp_path):
    table = gpd.GeoDataFrame(
        {"a": [3]}, geometry=gpd.points_from_xy([1], [2]), index=pd.Index([7], name="plot")
    )
    assert tb.save({tmp_path / "a.csv": table})[0].read_text() == "x,y,plot,a\n1,2,7,3\n"
