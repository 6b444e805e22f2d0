"""Cloud-optimised GeoTIFFs, written and then read from a server on loopback."""

import subprocess
import sys
import traceback
import urllib.request
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from helpers import UTM, filled, write_band, write_raster, write_sidecar

import toolbox as tb
from toolbox.base.confinement import confine_to
from toolbox.values import Category

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
SERVER = """
import socket, uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

async def app(scope, receive, send):
    async def counted(message):
        with open("sent", "ab") as file:
            file.write(b"." * (len(message.get("body", b"")) // 1000))
        await send(message)
    if status := next((s for s in (403, 429) if f"/{s}.tif." in scope["path"]), None):
        return await Response(status_code=status)(scope, receive, send)
    await files(scope, receive, counted)

files = Starlette()
files.mount("/", StaticFiles(directory="."))
config = uvicorn.Config(app, log_level="error", lifespan="off")
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(config).run([listener])
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with subprocess.Popen([sys.executable, "-c", SERVER], cwd=folder, stdout=subprocess.PIPE) as process:
        yield SimpleNamespace(folder=folder, url=f"http://127.0.0.1:{int(process.stdout.readline())}")
        process.kill()


def test_a_cog_has_overviews_and_the_same_cells_and_legend(large_study):
    large_study.edit("n_estimators: 150", "n_estimators: 3")
    plain = large_study.fresh_contents()
    large_study.edit("carbon.tif: predict.map", "carbon.tif: {from: predict.map, cog: true}")
    large_study.run()

    assert large_study.contents() == plain
    for name in ("carbon.tif", "carbon.support.tif"):
        with rasterio.open(large_study.out / name) as file:
            assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG" and file.overviews(1) == [2, 4, 8]
            whole, half = file.read(1), file.read(1, out_shape=(750, 750))
            if name == "carbon.tif":
                np.testing.assert_allclose(half, whole.reshape(750, 2, 750, 2).mean(axis=(1, 3)), atol=1e-5)
                assert file.descriptions == ("carbon",)
            else:
                assert (whole.reshape(750, 2, 750, 2) == half[:, None, :, None]).any(axis=(1, 3)).all()
                assert file.colormap(1)[3] == (0x7A, 0x1F, 0x3D, 255)


def test_only_the_wanted_part_of_a_url_is_fetched(server):
    from toolbox.tools import raster

    cells = np.random.default_rng(0).random((2048, 2048), "float32")
    local = tb.read_map(write_raster(server.folder / "plain.tif", {"height": cells}))
    tb.save({server.folder / "a b.tif": {"from": local, "cog": True}})
    (server.folder / "sent").write_bytes(b"")

    part = raster.clip(stack=f"{server.url}/a%20b.tif", bounds=[500_000, 4_597_000, 503_000, 4_600_000])

    np.testing.assert_array_equal(filled(part["height"]), cells[:100, :100])
    assert (server.folder / "sent").stat().st_size * 1000 < cells.nbytes / 10


def test_a_graph_reads_a_url_with_its_legend_notices_a_change_and_records_no_key(server, tmp_path):
    def publish(value):
        layer = tb.read_map(write_raster(tmp_path / "a.tif", {"cover": np.full((40, 40), value, "uint8")}))
        tb.save(
            {server.folder / "cover.tif": replace(layer, categories={1: Category("a"), 2: Category("b")})}
        )

    graph, url = tmp_path / "g.yaml", f"{server.url}/cover.tif?key=secret".replace("//", "//me:secret@")
    graph.write_text(f'format: 1\ninputs: {{a: {{map: "{url}"}}}}\noutputs: {{b.tif: a}}')
    for value in (1, 2):
        publish(value)
        copy = tb.read_map(tb.run(graph).files[0])
        assert (copy.read() == value).all() and copy.categories[2].name == "b"
    assert "secret" not in (tmp_path / "results/run.json").read_text()


def test_a_run_asks_about_each_file_once_before_and_once_after(server, tmp_path, monkeypatch):
    write_band(server.folder / "once.tif", np.int16([[1, 2], [3, 4]]))
    graph, asked, urlopen = tmp_path / "g.yaml", Counter(), urllib.request.urlopen
    graph.write_text(f'format: 1\ninputs: {{a: {{map: "{server.url}/once.tif"}}}}\noutputs: {{b.tif: a}}')

    def count(request, **options):
        asked[request.full_url] += 1
        return urlopen(request, **options)

    monkeypatch.setattr(urllib.request, "urlopen", count)
    assert tb.read_map(tb.run(graph).files[0]).read().tolist() == [[1, 2], [3, 4]]
    assert set(asked.values()) == {2}


def test_sidecars_count_at_a_url(server):
    cells = np.int16([[1, 2], [3, 4]])
    path = write_band(server.folder / "packed.tif", cells, crs=None, transform=None)
    write_sidecar(path, "<NoDataValue>1</NoDataValue><Scale>0.5</Scale><UnitType>K</UnitType>")
    path.with_suffix(".tfw").write_text("30\n0\n0\n-30\n500015\n4599985\n")
    path.with_suffix(".prj").write_text(rasterio.CRS.from_string(UTM["crs"]).to_wkt(version="WKT1_ESRI"))
    write_band(server.folder / "packed.support.tif", np.uint8([[1, 1], [3, 2]]))
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(path, "r+") as file:
        file.write_mask(cells != 2)

    for layer in map(tb.read_map, (f"{server.url}/packed.tif?key=1", path)):
        assert (layer.read().tolist(), layer.units) == ([[None, None], [1.5, 2]], "K")
        assert (layer.grid.transform, layer.grid.crs.to_epsg()) == (UTM["transform"], 32618)
        assert layer.support.states.read().tolist() == [[1, 1], [3, 2]]


@pytest.mark.parametrize("status", [403, 429])
def test_a_sidecar_that_the_server_withholds_is_an_error(server, tmp_path, status):
    write_band(server.folder / f"{status}.tif", np.ones((2, 2)))
    url = f"{server.url}/{status}.tif"
    with pytest.raises(tb.ToolboxError, match=f"status {status} for {status}.tif.aux.xml.*sidecars"):
        tb.read_map(url)
    (tmp_path / "g.yaml").write_text(
        f'format: 1\ninputs: {{a: {{map: "{url}", sidecars: none}}}}\noutputs: {{b.tif: a}}'
    )
    assert tb.read_map(tb.run(tmp_path / "g.yaml").files[0]).read().sum() == 4


def test_what_cannot_be_read_from_a_url_says_why(server, tmp_path):
    (server.folder / "a.vrt").write_text("<VRTDataset/>")
    with pytest.raises(tb.ToolboxError, match="none.tif: the server answers with status 404"):
        tb.read_map(f"{server.url}/none.tif")
    with pytest.raises(tb.ToolboxError, match="it is no GeoTIFF"):
        tb.read_stack(f"{server.url}/a.vrt")
    with pytest.raises(tb.ToolboxError, match="only a GeoTIFF is read from a URL"):
        tb.read_table(f"{server.url}/a.csv")
    with confine_to([tmp_path]), pytest.raises(tb.ToolboxError, match="the editor reads no URL"):
        tb.read_map(f"{server.url}/cover.tif")


def test_no_error_and_no_record_shows_the_key_of_a_signed_url(server, tmp_path):
    path = write_band(server.folder / "signed.tif", np.random.default_rng(0).random((600, 600)), tiled=True)
    query, graph = "?expires=1&signature=secret/secret%3D", tmp_path / "g.yaml"
    url = f"{server.url}/signed.tif{query}"
    rasterio.shutil.copy(f"/vsicurl/{url}", tmp_path / "a.vrt", driver="VRT")
    graph.write_text("format: 1\ninputs: {a: {map: a.vrt}}\noutputs: {b.tif: a}")
    tb.run(graph)
    assert "secret" not in (tmp_path / "results/run.json").read_text()

    path.write_bytes(path.read_bytes()[:100_000])
    rasterio.shutil.copy(f"/vsicurl/{url}&2", tmp_path / "a.vrt", driver="VRT")
    graph.write_text(f'format: 1\ninputs:\n  a: {{map: "{url}" nodata: 1}}')
    for mistake in [
        lambda: tb.read_map(url).read(),
        lambda: tb.read_map(tmp_path / "a.vrt").read(),
        lambda: tb.read_map(f"/vsicurl/{url}"),
        lambda: tb.read_map(url.replace("http://", "htp://me:secret@")),
        lambda: tb.read_map(path, crs=url),
        lambda: tb.read_table(url),
        lambda: tb.read_model(url),
        lambda: tb.run(graph),
    ]:
        with pytest.raises(tb.ToolboxError) as caught:
            mistake()
        assert "secret" not in "".join(traceback.format_exception(caught.value.with_traceback(None)))
