import matplotlib
import pytest
from helpers import landscape, plots_of, write_raster

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TOOLBOX_CACHE", str(folder))
    return folder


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
