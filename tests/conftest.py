import subprocess
import sys

import matplotlib
import pytest
from helpers import ROOT, code_blocks, landscape, plots_of, write_raster

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TOOLBOX_CACHE", str(folder))
    return folder


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Lets a test name its files without a folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def layers():
    return landscape()


@pytest.fixture
def plots(layers):
    return plots_of(layers, "values")


@pytest.fixture
def drivers(tmp_path, layers):
    return write_raster(tmp_path / "drivers.tif", layers)


@pytest.fixture
def model(plots):
    from toolbox.tools import ml

    return ml.fit(table=plots, categorical=["soil"], n_estimators=5).model


@pytest.fixture
def plug_in(tmp_path_factory, monkeypatch):
    """The one in the manual, installed where new processes find it."""
    source, installed = (tmp_path_factory.mktemp(name) for name in ("source", "installed"))
    for _, name, code in code_blocks(ROOT / "docs/plug-ins.md"):
        (source / name).write_text(code)
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", installed]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    monkeypatch.setenv("PYTHONPATH", str(installed))
    return installed
