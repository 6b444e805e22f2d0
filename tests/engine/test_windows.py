"""What differs on Windows: files that are held open, and consoles that know few letters."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import write_band
from threadpoolctl import threadpool_info, threadpool_limits

import toolbox as tb
from toolbox.tools import raster
from toolbox.values.per_cell import PerCell

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("held", ["b.tif", "a.tif.aux.xml"])
def test_a_file_that_a_program_holds_open_is_named_and_nothing_changes(held, monkeypatch):
    tb.save(dict.fromkeys(["a.tif", "b.tif"], np.zeros((2, 2))))
    Path("a.tif.aux.xml").write_text("<PAMDataset/>")
    before, replace = {file: file.read_bytes() for file in Path().iterdir()}, Path.replace

    def replace_as_windows_does(source, target):
        if source == Path(held):
            raise PermissionError(13, "The file is being used by another process")
        return replace(source, target)

    if sys.platform != "win32":
        monkeypatch.setattr(Path, "replace", replace_as_windows_does)
    with Path(held).open("rb"), pytest.raises(tb.ToolboxError, match=f"^{held} is open in another program"):
        tb.save(dict.fromkeys(["a.tif", "b.tif"], np.ones((2, 2))))
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_the_toolbox_itself_holds_no_file_open_between_calls():
    layer = tb.read_map(tb.save({"a.tif": np.zeros((600, 600))})[0])
    tb.save({"b.tif": raster.calc(layers={"v": layer}, expression="v + 1")})
    assert layer.read().max() == 0

    tb.save(dict.fromkeys(["a.tif", "b.tif"], np.full((600, 600), 5.0)))
    assert tb.read_map("a.tif").read().min() == 5


@pytest.mark.parametrize("encoding", ["cp1252", "cp437"])
def test_a_console_of_few_letters_stops_nothing_and_spoils_no_file(encoding):
    def command(*words):
        environment = os.environ | {"PYTHONIOENCODING": encoding}
        return subprocess.run([sys.executable, "-m", "toolbox", *words], capture_output=True, env=environment)

    write_band("высота.tif", np.ones((2, 2)))
    graph = "format: 1\ninputs: {高さ: {map: высота.tif}}\noutputs: {łąka.tif: 高さ}"
    Path("g.yaml").write_text(graph, encoding="utf-8")

    assert command("run", "g.yaml").returncode == 0
    assert tb.read_map("results/łąka.tif").read().sum() == 4
    assert "高さ" in json.loads(Path("results/run.json").read_bytes())["inputs"]
    assert b"does not exist" in command("run", "g.yaml", "--set", "高さ=нет.tif").stderr
    assert command("--help").returncode == 0
    assert "ml.fit" in json.loads(command("tools", "--json").stdout)


def test_our_threads_share_no_threads_of_blas_and_give_them_back():
    def count_blas_threads():
        return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}

    counts = set()
    layer = tb.read_map(np.zeros((8, 8)))
    watched = PerCell(lambda cells: counts.update(count_blas_threads()) or cells, layer)
    with threadpool_limits(2, "blas"), tb.use_threads(2):
        before = count_blas_threads()
        layer.remake(watched).read(block=4)
        assert (counts, count_blas_threads()) == ({1} if before else set(), before)
