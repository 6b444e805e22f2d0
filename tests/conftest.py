import os
import subprocess
import sys

import joblib
import matplotlib
import numpy as np
import pytest
import shapely
import threadpoolctl
from helpers import (
    IS_WINE,
    ROOT,
    UTM,
    code_blocks,
    landscape,
    patchy,
    placed,
    plots_of,
    shapes_of,
    write_raster,
)

from toolbox.tools import sample

matplotlib.use("agg")
if IS_WINE:  # there, OpenBLAS crashes on several threads, also in a plain product of numpy's
    threadpoolctl.threadpool_limits(1, "blas")

MOST_WORKERS = 8  # each may hold a browser and a gigabyte


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """No worker is started for a single file, or with -s, as workers cannot print."""
    files = {argument.partition("::")[0] for argument in config.args}
    if config.option.capture == "no" or (len(files) == 1 and files.pop().endswith(".py")):
        return 0
    return min(joblib.cpu_count(), MOST_WORKERS)  # joblib respects a container's quota


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Idle OpenMP threads spin by default, on cores that the other workers need."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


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
    monkeypatch.setenv("PYTHONPATH", str(installed), prepend=os.pathsep)
    return installed


@pytest.fixture(scope="session")
def clustered():
    """A stack, and records in 15 tight clusters whose target y also follows a field that no layer holds."""
    rng = np.random.default_rng(0)
    fields = {name: patchy(rng, 150, 6) for name in "abc"}
    truth = fields["a"] + 2 * patchy(rng, 150, 8)
    rows, columns = (rng.integers(3, 147, (15, 2)).repeat(20, 0) + rng.integers(-3, 4, (300, 2))).T
    points = shapely.points(*(UTM["transform"] @ (columns + 0.5, rows + 0.5)))
    stack = placed(fields)
    return stack, sample.points(table=shapes_of(points, UTM["crs"], y=truth[rows, columns]), stack=stack)
