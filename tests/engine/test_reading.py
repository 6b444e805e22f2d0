import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
from affine import Affine
from helpers import filled, write_raster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA

import toolbox as tb
from toolbox.tools.stack import pca


def table_from(tmp_path, text, /, **options):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8", newline="")
    return tb.read_table(tmp_path / "t.csv", **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "id,country,v\n007,NA,NA\n010,DE,2\n",
            {"id": ["007", "010"], "country": ["NA", "DE"], "v": [np.nan, 2]},
        ),
        ("id,v\n0x1F,0\n0x20,10\n", {"id": ["0x1F", "0x20"], "v": [0, 10]}),
        ("id,v\na,1\nb,2\nTotal,3\n", {"id": ["a", "b"], "v": [1, 2]}),
        ("id,v\na,1\nb,2\nTotal,4\n", {"id": ["a", "b", "Total"], "v": [1, 2, 4]}),
        ("target\n1.5\n2\n", {"target": [1.5, 2]}),
        ("a,b\n1,2,\n3,4,\n", {"a": [1, 3], "b": [2, 4]}),
        ("a,b,c\n1,2,3\n4,5\n", {"a": [1, 4], "b": [2, 5], "c": [3, np.nan]}),
        ('"","a"\n"1",5\n"2",6\n', {"a": [5, 6]}),
        ('a, b\n1, "x, y"\n2, "two\nlines"\n', {"a": [1, 2], "b": ["x, y", "two\nlines"]}),
        ("a;b\n1.234,5;1,250\n\u22122,5;2,000\n", {"a": [1234.5, -2.5], "b": [1.25, 2]}),
        ('a,b\n"1,234",0.5\n"12,000",1\n', {"a": [1234, 12000], "b": [0.5, 1]}),
        ("sep=;\na;b\n1;TRUE\n2;false\n", {"a": [1, 2], "b": [True, False]}),
        ("Survey,2024\nsite,1985,1991\nx,1,2\ny,3,4\n", {"site": ["x", "y"], "1985": [1, 3], "1991": [2, 4]}),
    ],
)
def test_common_forms_of_csv_are_read_without_options(tmp_path, text, expected):
    pd.testing.assert_frame_equal(table_from(tmp_path, text), pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("text", "message", "options", "first"),
    [
        ("a;b\n1,234;1\n2,500;2\n", 'line 2: "1,234".*option decimal', {"decimal": ","}, 1.234),
        ("a,b\n1,1\n2,2\n\n3a,3\n", 'line 5: the column "a".*"3a"', {"text": ["a"]}, "1"),
        ("a,b\n-9999,1\n2,2\n", '"a" holds -9999.*nodata', {"nodata": "none"}, -9999),
        ("a,b\n2,1\n-9999,2\n", '"a" holds -9999.*nodata', {"nodata": -9999}, 2),
        ("", "empty", None, None),
        ("a,a\n1,2\n", 'more than one column is named "a"', None, None),
        ("1.5,2\n3,4\n", "Add a header row", None, None),
        ("a,b\n1,2\n1,2\n1,2,5\n", "column 3 .* no name", None, None),
        ('a,b\n1,"x\n2,y\n', "line 2: a quote", None, None),
    ],
)
def test_a_doubtful_csv_is_refused_and_an_option_settles_it(tmp_path, text, message, options, first):
    with pytest.raises(tb.ToolboxError, match=f"t.csv: .*{message}"):
        table_from(tmp_path, text)
    if options:
        assert table_from(tmp_path, text, **options).a[0] == first


def test_coordinates_become_geometry(tmp_path):
    table = table_from(tmp_path, "Lon,Lat,v\n120,40,1\n,,2\n", x="lon", y="lat", crs=4326)

    assert isinstance(table, gpd.GeoDataFrame)
    assert list(table) == ["v", "geometry"]
    assert (table.geometry[0].x, table.geometry[1]) == (120, None)
    with pytest.raises(tb.ToolboxError, match="swapped"):
        tb.read_table(tmp_path / "t.csv", x="lat", y="lon", crs=4326)


def test_a_workbook_with_two_sheets_asks_which(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name in ("one", "two"):
            pd.DataFrame({name: [0.1]}).to_excel(book, sheet_name=name, index=False, startrow=2)
    with pytest.raises(tb.ToolboxError, match="one, two.*option sheet"):
        tb.read_table(tmp_path / "t.xlsx")
    assert tb.read_table(tmp_path / "t.xlsx", sheet="two").to_dict("list") == {"two": [0.1]}


@pytest.mark.parametrize(("value", "shown"), [(-9999, "-9999"), (np.finfo("float32").min, r"-3.4e\+38")])
def test_an_undeclared_nodata_value_stops_until_it_is_settled(tmp_path, value, shown):
    path = write_raster(tmp_path / "a.tif", {"a": np.float32([[1, value]])}, nodata=None)
    with pytest.raises(tb.ToolboxError, match=f"a.tif, band 1, holds {shown}.*nodata"):
        tb.read_map(path).read()
    assert tb.read_map(path, nodata=float(shown.replace("\\", ""))).read().tolist() == [[1, None]]
    assert tb.read_map(path, nodata="none").read().tolist() == [[1, value]]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("nodata", [-9999, -9999.9, 0, 1e-3, 255, 1e20, -3.4e38])
def test_cells_near_the_nodata_value_are_missing_as_in_gdal(tmp_path, dtype, nodata):
    shares = np.array([[0, 1e-8, 2e-7, -2e-7, *([1e-6, -1e-6, -0.5] if nodata > -1e38 else [])]])
    cells = np.append(nodata * (1 + shares), [[7.0]], axis=1).astype(dtype)
    with rasterio.open(write_raster(tmp_path / "a.tif", {"a": cells}, nodata=nodata)) as file:
        assert_array_equal(tb.read_map(file.name).read().mask, file.read_masks(1) == 0)


@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize("north", [-30, 30])
def test_blocks_that_cut_through_tiles_get_the_same_cells(tmp_path, interleave, north):
    cells = np.random.default_rng(0).integers(0, 50, (3, 600, 700)).astype("int16")
    layout = {"tiled": True, "interleave": interleave, "transform": Affine(30, 0, 0, 0, north, 0)}
    path = write_raster(tmp_path / "a.tif", dict(zip("abc", cells, strict=True)), nodata=7, **layout)
    for block in (None, 100, 300):
        found = tb.read_stack(path).read(block=block)[:, :: -1 if north > 0 else 1]
        assert_array_equal(found.data, cells)
        assert_array_equal(found.mask, cells == 7)


def test_many_layers_are_decoded_once_for_two_passes_but_never_stale(tmp_path):
    cells = np.random.default_rng(0).random((70, 300, 300), "float32")
    path = write_raster(tmp_path / "a.tif", {f"b{i}": c for i, c in enumerate(cells)}, tiled=True)
    opened, limit = tb.read_stack(path), rasterio.env.get_gdal_config("GDAL_CACHEMAX")
    found = filled(pca(stack=opened, components=1, scale=False).components).ravel()

    assert_allclose(found, PCA(1).fit_transform(cells.reshape(70, -1).T.astype(float)).ravel(), atol=1e-9)
    assert rasterio.env.get_gdal_config("GDAL_CACHEMAX") == limit
    write_raster(path, {f"b{i}": c + 1 for i, c in enumerate(cells)}, tiled=True)
    assert_array_equal(filled(opened), cells + 1)


def test_a_band_is_chosen_by_name_or_number(tmp_path):
    path = write_raster(
        tmp_path / "a.tif", {name: np.full((2, 2), float(name)) for name in ("1985", "1", "7")}
    )

    assert [tb.read_map(path, band=band).read()[0, 0] for band in ("1985", 1985, "1", 3)] == [
        1985,
        1985,
        1,
        7,
    ]
    for band, message in [
        (None, "option band"),
        ("1986", 'Did you mean "1985"'),
        (1, "another band is named"),
    ]:
        with pytest.raises(tb.ToolboxError, match=message):
            tb.read_map(path, band=band)


def test_files_that_cannot_be_read_are_named(tmp_path, drivers):
    for name in ("x.tif", "x.xlsx", "x.parquet", "x.gpkg"):
        (tmp_path / name).write_text("nothing")
        with pytest.raises(tb.ToolboxError, match=name):
            (tb.read_stack if name == "x.tif" else tb.read_table)(tmp_path / name)
    with pytest.raises(tb.ToolboxError, match='does not exist. Did you mean "drivers.tif"'):
        tb.read_stack(tmp_path / "driver.tif")
    opened = tb.read_stack(drivers)
    write_raster(drivers, {"a": np.ones((3, 3))})
    with pytest.raises(tb.ToolboxError, match="has changed"):
        opened.read()


def test_a_truncated_envi_file_is_not_read_as_zeros(tmp_path, layers):
    path = write_raster(tmp_path / "a.dat", layers, driver="ENVI")
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(tb.ToolboxError, match="truncated"):
        tb.read_stack(path)


def test_xarray_keeps_cells_names_and_grid_both_ways(tmp_path, layers):
    layers["rain"][3, 4] = -1234
    stack = tb.read_stack(write_raster(tmp_path / "x.tif", layers, nodata=-1234))
    array = stack.to_xarray()
    with rasterio.open(tmp_path / "x.tif") as file:
        assert (array.rio.crs, array.rio.transform()) == (file.crs, file.transform)
    assert np.isnan(array.sel(band="rain")[3, 4])

    with rioxarray.open_rasterio(tmp_path / "x.tif") as opened:
        forms = [
            array,
            array.to_dataset("band"),
            array.sortby("y"),
            array.transpose(),
            array.chunk(9),
            opened,
        ]
        for form in forms:
            read = tb.read_stack(form)
            assert (read.names, read.grid.list_differences(stack.grid)) == (stack.names, [])
            assert_array_equal(read.read(block=16).filled(), stack.read().filled())
        assert tb.read_stack(opened.sel(band=[3, 1])).names == ("soil", "height")
    assert tb.read_map(array[0, ::2, 10:]).grid.transform[:6] == (30, 0, 500_300, 0, -60, 4_600_015)


@pytest.mark.parametrize("dtype", ["complex_int16", "complex64"])
def test_complex_numbers_are_refused(tmp_path, dtype):
    rasterio.open(tmp_path / "a.tif", "w", "GTiff", 2, 2, 1, dtype=dtype).close()
    with pytest.raises(tb.ToolboxError, match="band 1 holds complex numbers"):
        tb.read_map(tmp_path / "a.tif")
