"""Jobs with more files than the system lets a process have open."""

import os
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from affine import Affine
from helpers import UTM, write_band

import toolbox as tb
from toolbox.tools import raster, stack

resource = pytest.importorskip("resource", reason="Windows has no such limit")
pytestmark = pytest.mark.usefixtures("here")


@contextmanager
def room_for(count):
    """Lowers the limit to so many more files than are open."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(list(Path("/dev/fd").iterdir())) + count, before[1]))
    try:
        with tb.use_threads(2):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def write_tiles(count):
    corners = (UTM["transform"] @ Affine.translation(2 * i, 0) for i in range(count))
    return [write_band(f"{i}.tif", np.full((2, 2), i, "int16"), transform=t) for i, t in enumerate(corners)]


def test_a_mosaic_has_more_tiles_than_can_be_open():
    tiles = write_tiles(60)
    with room_for(40):
        cells = raster.mosaic(tiles=tiles).read(block=16)
    assert cells[0, 0].tolist() == np.arange(60).repeat(2).tolist()


def test_each_block_reads_more_layers_than_can_be_open():
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        for i in range(40):
            with rasterio.open(write_band(f"{i}.tif", np.full((4, 4), i + 0.5)), "r+") as file:
                file.write_mask(np.arange(16).reshape(4, 4) != i % 3)
    with room_for(50):
        total = stack.reduce(stack=".", statistic="sum").read(block=2)
    assert total.filled(0).ravel().tolist() == [0] * 3 + [800] * 13


def test_netcdf_files_are_closed_too():
    for i in range(30):
        places = {"y": [4e6 + 10, 4e6], "x": [4e5, 4e5 + 10]}
        xr.DataArray(np.full((2, 2), i + 0.5), places, name=f"v{i}").to_netcdf(f"{i}.nc")
    with room_for(24):
        assert (stack.reduce(stack=".", statistic="sum").read(block=1).filled(0) == 450).all()


def test_vrts_over_many_tiles_work_under_the_limit_of_macos():
    sources = "".join(
        f'<SimpleSource><SourceFilename relativeToVRT="1">{tile}</SourceFilename><SourceBand>1</SourceBand>'
        f'<SrcRect xOff="0" yOff="0" xSize="2" ySize="2"/>'
        f'<DstRect xOff="{2 * i}" yOff="0" xSize="2" ySize="2"/></SimpleSource>'
        for i, tile in enumerate(write_tiles(130))
    )
    band = f'<VRTRasterBand dataType="Int16" band="1">{sources}</VRTRasterBand>'
    for name in "ab":
        Path(f"{name}.vrt").write_text(f'<VRTDataset rasterXSize="260" rasterYSize="2">{band}</VRTDataset>')
    with room_for(240):
        total = raster.calc(layers=["a.vrt", "b.vrt"], expression="a + b").read(block=100)
    assert total[0].tolist() == (2 * np.arange(130)).repeat(2).tolist()


def test_a_graph_saves_and_caches_more_maps_than_can_be_open():
    write_band("v.tif", np.full((3, 3), 1.5))
    node = "{tool: raster.focal, inputs: {map: v}, settings: {statistic: mean, radius: %d}}"
    nodes = ", ".join(f"n{i}: {node % (40 + i)}" for i in range(40))
    outputs = ", ".join(f"{i}.tif: n{i}" for i in range(40))
    Path("g.yaml").write_text(
        f"format: 1\ninputs: {{v: {{map: v.tif}}}}\nnodes: {{{nodes}}}\noutputs: {{{outputs}}}"
    )
    with room_for(30):
        files = tb.run("g.yaml").files
    assert [tb.read_map(file).read()[0, 0] for file in files] == [1.5] * 40


@pytest.mark.parametrize("left", [0, 1, 2])
def test_a_lack_of_files_is_never_called_damage(left):
    opened, table = tb.read_map(write_band("v.tif", np.ones((2, 2)))), pd.DataFrame({"a": [1.5]})
    xr.DataArray(np.ones((2, 2)), {"y": [9.0, 8], "x": [8.0, 9]}, name="v").to_netcdf("v.nc")
    tables = tb.save({f"t.{ending}": table for ending in ("parquet", "xlsx", "csv")})
    jobs = [opened.read, lambda: tb.read_map("v.tif"), lambda: tb.read_map("v.nc").read()]
    jobs += [lambda: tb.save({"o.tif": opened}), *(lambda file=file: tb.read_table(file) for file in tables)]
    for job in jobs:
        job()  # this imports what it needs
    messages = []
    with room_for(20), ExitStack() as taken:
        spare = [os.open(os.devnull, os.O_RDONLY) for _ in range(left)]
        with suppress(OSError):
            while True:
                taken.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        for descriptor in spare:
            os.close(descriptor)
        for job in jobs:
            try:
                job()
            except tb.ToolboxError as error:
                messages.append(str(error))
    assert len(messages) >= 3
    assert [text for text in messages if "ulimit -n" not in text or "damaged" in text] == []
