"""A save replaces no input, and takes away nothing that is the user's."""

import json
import sqlite3
import stat
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import shapely
from helpers import UTM, write_band

import toolbox as tb
from toolbox.base.confinement import confine_to
from toolbox.tools import ml, raster, sample, table

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")]
ONES = np.ones((5, 5), "float32")


def write_vrt(path, source, is_relative=True):
    transform = ",".join(map(str, UTM["transform"].to_gdal()))
    Path(path).write_text(
        f'<VRTDataset rasterXSize="5" rasterYSize="5"><SRS>{UTM["crs"]}</SRS><GeoTransform>{transform}'
        '</GeoTransform><VRTRasterBand dataType="Float32" band="1"><SimpleSource>'
        f'<SourceFilename relativeToVRT="{is_relative:d}">{source}</SourceFilename>'
        "<SourceBand>1</SourceBand></SimpleSource></VRTRasterBand></VRTDataset>"
    )
    return path


def write_index(path, tile, column="location"):
    extent = shapely.box(*rasterio.transform.array_bounds(5, 5, UTM["transform"]))
    gpd.GeoDataFrame({column: [tile]}, geometry=[extent], crs=UTM["crs"]).to_file(path)
    return path


def write_xml_index(path, tile):
    index = write_index("index.gpkg", tile, "file")
    Path(path).write_text(
        f"<GDALTileIndexDataset><IndexDataset>{Path(index).absolute()}</IndexDataset>"
        "<LocationField>file</LocationField></GDALTileIndexDataset>"
    )
    return path


WAYS_TO_A_TILE = {
    "two VRTs": lambda: write_vrt("outer.vrt", write_vrt("inner.vrt", "deep/a.tif")),
    "a tile index": lambda: write_index("tiles.gti.gpkg", "deep/a.tif"),
    "a tile index in XML": lambda: write_xml_index("tiles.gti", "deep/a.tif"),
    "an index of VRTs": lambda: write_index("tiles.gti.gpkg", write_vrt("inner.vrt", "deep/a.tif")),
    "a VRT of an index": lambda: write_vrt("outer.vrt", write_index("tiles.gti.gpkg", "deep/a.tif")),
    "an address": lambda: write_vrt("o.vrt", write_vrt("i.vrt", "vrt://deep/a.tif?bands=1", False)),
    "a subdataset": lambda: write_vrt("o.vrt", write_vrt("i.vrt", "GTIFF_DIR:1:deep/a.tif", False)),
}


def double(source):
    return raster.calc(layers={"v": source}, expression="v * 2")


def write_graph(source, output="o.tif"):
    Path("g.yaml").write_text(
        f"format: 1\ninputs: {{v: {{map: {source}}}}}\noutputs: {{{output}: twice}}\n"
        "nodes: {twice: {tool: raster.calc, inputs: {layers: {v: v}}, settings: {expression: v * 2}}}"
    )
    return "g.yaml"


def points(count, **columns):
    x = 500_010 + np.arange(count) % 100
    return gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy(x, x * 0 + 4_599_990), crs=UTM["crs"])


@pytest.mark.parametrize("way", WAYS_TO_A_TILE)
def test_a_tile_is_not_replaced_and_its_change_is_noticed_however_it_is_reached(way):
    Path("deep").mkdir()
    write_band("deep/a.tif", ONES)
    source = WAYS_TO_A_TILE[way]()

    with pytest.raises(tb.ToolboxError, match="is an input"):
        tb.save({"deep/a.tif": double(source)})
    with pytest.raises(tb.ToolboxError, match="is an input"):
        tb.run(write_graph(source, "a.tif"), out="deep")
    for value, state in [(1, "computed"), (None, "cached"), (3, "computed")]:
        if value:
            write_band("deep/a.tif", ONES * value)
            expected = 2 * value
        tb.run(write_graph(source))
        assert json.loads(Path("results/run.json").read_text())["outputs"] == {"o.tif": state}
        assert tb.read_map("results/o.tif").read().max() == expected


@pytest.mark.skipif(sys.platform == "win32", reason="there .. is taken before a symlink is followed")
def test_a_path_that_leaves_by_a_symlink_is_followed_as_the_system_follows_it():
    Path("outside/deep").mkdir(parents=True)
    Path("project").mkdir()
    Path("project/link").symlink_to("../outside/deep")
    for folder in ("outside", "project"):
        write_band(f"{folder}/a.tif", ONES)
    source = write_vrt("project/outer.vrt", Path(write_vrt("project/inner.vrt", "link/../a.tif")).name)

    with pytest.raises(tb.ToolboxError, match="is an input"):
        tb.save({"outside/a.tif": double(source)})
    with confine_to([Path("project")]), pytest.raises(tb.ToolboxError, match="outside the project"):
        tb.read_map(source)


def test_a_change_inside_an_archive_behind_a_vrt_is_noticed():
    for value in (1, 3):
        with zipfile.ZipFile("tiles.zip", "w") as archive:
            archive.write(write_band("a.tif", ONES * value))
        graph = write_graph(write_vrt("o.vrt", "/vsizip/tiles.zip/a.tif", False))
        subprocess.run([sys.executable, "-m", "toolbox", "run", graph], check=True, capture_output=True)
        assert tb.read_map("results/o.tif").read().max() == 2 * value


def test_an_output_may_lie_in_a_folder_of_layers_if_it_is_no_layer():
    Path("layers").mkdir()
    write_band("layers/a.tif", ONES)
    for _ in range(2):
        tb.save({"layers/cells.csv": sample.points(table=points(3), stack="layers")})
    assert pd.read_csv("layers/cells.csv")["a"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "gpkg", "geojson"])
def test_no_table_that_pandas_makes_from_a_file_replaces_it(ending):
    (path,) = tb.save({f"t.{ending}": points(9, v=np.arange(9.0), site=list("abc") * 3)})
    before, read = path.read_bytes(), tb.read_table(path)
    parts = [
        read.head(3),
        read[read.v > 2].assign(w=1).sort_values("v"),
        pd.concat([read, read]).dropna(),
        table.filter(table=read.head(5), where="v > 1").copy(),
    ]
    for part in parts:
        with pytest.raises(tb.ToolboxError, match="is an input"):
            tb.save({path: part})
    assert path.read_bytes() == before

    tb.save({path: points(2, v=[7.0, 8.0])})
    assert tb.read_table(path)["v"].tolist() == [7, 8]


def test_where_a_table_came_from_is_in_no_file_and_costs_no_description(drivers, plots):
    for name in ("secret-a", "secret-b"):
        tb.save({f"{name}.gpkg": points(30, v=np.arange(30) / 7, depth=np.arange(30.0) % 7)})
    both = pd.concat([sample.points(table=f"secret-{name}.gpkg", stack=drivers) for name in "ab"])
    model = ml.fit(table=both, column="v", n_estimators=2).model

    assert "depth" not in model.names
    for path in tb.save({"t.parquet": both, "t.gpkg": both, "t.csv": both, "m.model": model}):
        assert b"secret" not in path.read_bytes()
    tb.read_table("t.csv").to_parquet("by-pandas.parquet")
    assert tb.save({"t.csv": tb.read_table("by-pandas.parquet")})


def test_an_array_or_one_layer_of_a_result_does_not_replace_its_source(drivers, layers):
    write_band("a.tif", ONES)
    write_band("cover.tif", (layers["rain"] > 1).astype("uint8"))
    model = ml.fit(predictors=drivers, target="cover.tif", n_estimators=1).model
    chances = ml.predict(model=model, predictors=drivers).probability
    with rioxarray.open_rasterio("a.tif") as array:
        for outputs in ({"a.tif": array[:, :2]}, {"cover.tif": chances[chances.names[0]]}):
            with pytest.raises(tb.ToolboxError, match="is an input"):
                tb.save(outputs)


def layers_in(path):
    return {name: len(pyogrio.read_dataframe(path, layer=name)) for name, _ in pyogrio.list_layers(path)}


def test_a_geopackage_keeps_its_other_layers_and_rasters():
    write_band("project.gpkg", np.full((5, 5), 7, "uint8"), driver="GPKG", raster_table="relief")
    for layer in ("survey", "Project"):
        points(2, v=[1, 2]).to_file("project.gpkg", layer=layer)
    new = points(3, fid=[1, 1, 2], key=pd.array([2**60 + 1, None, 3], "Int64"))

    tb.save({"project.gpkg": new, "alone.gpkg": new})

    assert layers_in("project.gpkg") == {"survey": 2, "project": 3}
    assert (tb.read_stack("project.gpkg").read()[0] == 7).all()
    pd.testing.assert_frame_equal(tb.read_table("project.gpkg", sheet="project"), tb.read_table("alone.gpkg"))


def test_the_cache_neither_drops_nor_spreads_the_layers_of_a_geopackage():
    points(4, v=range(4)).to_file("in.geojson")
    Path("g.yaml").write_text("format: 1\ninputs: {t: {table: in.geojson}}\noutputs: {o.gpkg: t}")
    for is_cached in (True, False):
        tb.run("g.yaml", cache=is_cached)
        points(2).to_file("results/o.gpkg", layer="roads")
        tb.run("g.yaml")
        assert layers_in("results/o.gpkg") == {"o": 4, "roads": 2}
        tb.run("g.yaml", out=f"elsewhere-{is_cached}")
        assert layers_in(f"elsewhere-{is_cached}/o.gpkg") == {"o": 4}


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_log_left_by_a_gis_spoils_nothing(is_deleted):
    tb.save({"o.gpkg": points(500, v=range(500))})
    crash = (
        "import os, sqlite3; c = sqlite3.connect('o.gpkg'); c.execute('pragma journal_mode=wal');"
        "c.execute('create table notes as select 7'); c.execute('delete from o'); c.commit(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", crash], check=True)
    if is_deleted:
        Path("o.gpkg").unlink()

    tb.save({"o.gpkg": points(1500, v=[-1] * 1500)})

    assert [file.name for file in Path().iterdir()] == ["o.gpkg"]
    assert tb.read_table("o.gpkg", sheet="o")["v"].tolist() == [-1] * 1500
    with closing(sqlite3.connect("o.gpkg")) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        assert is_deleted or database.execute("select * from notes").fetchall() == [(7,)]


def test_a_geopackage_that_a_gis_has_open_is_left_alone():
    tb.save({"o.gpkg": points(5)})
    with closing(sqlite3.connect("o.gpkg")) as gis:
        gis.executescript("pragma journal_mode=wal; select * from o")
        with pytest.raises(tb.ToolboxError, match="o.gpkg is open in another program"):
            tb.save({"o.gpkg": points(2), "o.csv": points(2)})
    assert layers_in("o.gpkg") == {"o": 5} and not Path("o.csv").exists()


def test_a_workbook_of_several_sheets_and_a_read_only_file_are_not_replaced():
    with pd.ExcelWriter("field.xlsx") as book:
        for name in ("plots", "notes"):
            pd.DataFrame({"v": [1]}).to_excel(book, sheet_name=name)
    Path("final.csv").write_text("v\n1\n")
    Path("final.csv").chmod(stat.S_IREAD)

    for name, message in [("field.xlsx", 'the sheets "plots".*"notes"'), ("final.csv", "is read-only")]:
        before = Path(name).read_bytes()
        with pytest.raises(tb.ToolboxError, match=message):
            tb.save({name: points(2)})
        assert Path(name).read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="files inherit their folder's permissions there")
def test_a_private_file_stays_private():
    Path("plots.csv").touch(0o600)
    assert stat.S_IMODE(tb.save({"plots.csv": points(2)})[0].stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("output", "gone", "kept"),
    [
        (
            "o.tif",
            "o.tif.vat.dbf o.vat.dbf o.aux o.tif.aux o.rrd o.TFW o.prj o.tif.ovr",
            "o.qml o.tif.xml o2.tfw",
        ),
        ("o.tif", "o.tfw o.tif.aux.xml", "o.shp o.prj o.dbf o.shp.aux.xml"),
        ("o.tif", "o.tif.msk", "o.tiff o.tfw o.aux o.tiff.ovr"),
        ("o.png", "o.pgw o.png.aux.xml", "o.tif o.tfw o.tif.aux.xml o.prj"),
    ],
)
def test_what_described_the_old_file_goes_and_what_describes_another_stays(output, gone, kept):
    for name in [output, *gone.split(), *kept.split()]:
        Path(name).write_text("old")
    tb.save({output: ONES})
    assert {file.name for file in Path().iterdir()} == {output, *kept.split()}


def test_an_input_of_the_same_stem_keeps_its_sidecars_and_shields_no_others():
    write_band("o.asc", ONES, driver="AAIGrid")
    Path("o.tif.vat.dbf").touch()
    for _ in range(2):
        tb.save({"o.tif": double("o.asc")})
    assert Path("o.prj").exists() and not Path("o.tif.vat.dbf").exists()


@pytest.mark.parametrize("content", ['{"format": 1, "plots": [1, 2]}', "[]", "not JSON"])
def test_a_run_json_of_the_users_is_not_replaced(content):
    Path("run.json").write_text(content)
    with pytest.raises(tb.ToolboxError, match="run.json is no record of a run"):
        tb.run(write_graph(write_band("a.tif", ONES)), out=".")
    assert Path("run.json").read_text() == content and not Path("o.tif").exists()


FULL_DISK = """
import json, resource, sys, warnings
from pathlib import Path
import geopandas, numpy, toolbox
from toolbox.tools import ml

values = numpy.random.default_rng(0).random((3, 300))
places = geopandas.points_from_xy(*values[1:], crs=4326)
table = geopandas.GeoDataFrame({"a": values[0], "v": values[1]}, geometry=places)
outputs = {f"t.{ending}": table for ending in ("csv", "xlsx", "parquet", "gpkg", "geojson")}
outputs |= {"m.model": ml.fit(table=table, column="v", n_estimators=2).model}
outputs |= {"a.tif": values, "shared.gpkg": table}
table.head(2).to_file("shared.gpkg", layer="roads")
for name, value in outputs.items():
    before = {file: file.read_bytes() for file in Path().iterdir()}
    size = toolbox.save({name: value})[0].stat().st_size
    Path(name).write_bytes(before[Path(name)]) if Path(name) in before else Path(name).unlink()
    before = {file: file.read_bytes() for file in Path().iterdir()}
    for room in (10, size // 2, size * 9 // 10, size - 40):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        try:
            outcome = str(toolbox.save({name: value}))
        except toolbox.ToolboxError as error:
            outcome = str(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        after = {file: file.read_bytes() for file in Path().iterdir()}
        print(json.dumps([name, room, outcome, before == after]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a limit on file size")
def test_wherever_the_disk_fills_up_the_error_says_so_and_nothing_changes():
    lines = subprocess.check_output([sys.executable, "-B", "-c", FULL_DISK], text=True).splitlines()
    assert len(lines) == 32
    for name, room, outcome, is_unchanged in map(json.loads, lines):
        assert "the disk has room" in outcome and is_unchanged, (name, room, outcome)
