"""A soil mapper's whole job on the Meuse data, checked against plain library code."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from helpers import filled, shared
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor

import toolbox as tb

LEVELS = [0.05, 0.5, 0.95]
ZINC = """
format: 1
inputs:
  plots: {table: FOLDER/meuse.shp}
  drivers: {stack: FOLDER}
nodes:
  records: {tool: sample.points, inputs: {table: plots, stack: drivers}}
  folds: {tool: cv.knndm, inputs: {domain: drivers}}
  fit: {tool: ml.fit, inputs: {table: records, cv: folds}, settings: {column: zinc, transform: log}}
  predict:
    tool: ml.predict
    inputs: {model: fit.model, predictors: drivers}
    settings: {quantiles: [0.05, 0.5, 0.95], exceeds: 500}
  compare: {tool: ml.compare, inputs: {models: fit.model}}
  report: {tool: report.applicability, inputs: {model: fit.model, predictors: drivers}}
outputs:
  zinc.tif: predict.map
  quantiles.tif: predict.quantiles
  above.tif: predict.exceedance
  heldout.csv: fit.heldout
  comparison.csv: compare.scores
  report: report
"""


def read_plainly(folder):
    """The complete plots' predictors and zinc, and the predictors of all cells."""
    plots, at_plots, cells = geopandas.read_file(folder / "meuse.shp"), [], []
    for path in sorted(folder.glob("*.tif")):
        with rasterio.open(path) as file:
            layer = file.read(1, masked=True).astype(float).filled(np.nan)
            at_plots.append(
                layer[rasterio.transform.rowcol(file.transform, plots.geometry.x, plots.geometry.y)]
            )
            cells.append(layer.ravel())
    x = np.column_stack(at_plots)
    complete = ~np.isnan(x).any(axis=1)
    return x[complete], plots.zinc.to_numpy()[complete], np.column_stack(cells)


@pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")
def test_zinc_gets_a_map_quantiles_a_chance_a_comparison_and_a_report(tmp_path):
    folder, results = shared("real/meuse"), tmp_path / "results"
    (tmp_path / "g.yaml").write_text(ZINC.replace("FOLDER", str(folder)))
    tb.run(tmp_path / "g.yaml")

    x, zinc, cells = read_plainly(folder)
    complete, order = ~np.isnan(cells).any(axis=1), np.argsort(zinc)
    forest = RandomForestRegressor(random_state=0).fit(x, np.log(zinc))
    shares_leaf = forest.apply(cells[complete])[:, None] == forest.apply(x[order])
    votes = (shares_leaf / shares_leaf.sum(axis=1, keepdims=True)).mean(axis=2)

    quantiles = filled(tb.read_stack(results / "quantiles.tif")).reshape(len(LEVELS), -1)[:, complete]
    for level, found in zip(LEVELS, quantiles, strict=True):
        assert ((votes * (zinc[order] <= found[:, None])).sum(axis=1) >= level - 1e-6).all()
        assert ((votes * (zinc[order] < found[:, None])).sum(axis=1) <= level + 1e-6).all()
    above = filled(tb.read_map(results / "above.tif")).ravel()
    assert_allclose(above[complete], votes @ (zinc[order] > 500), atol=1e-6)
    assert np.isnan(above[~complete]).all() and tb.read_map(results / "above.tif").support

    mean = filled(tb.read_map(results / "zinc.tif")).ravel()[complete]
    assert 1 < mean.mean() / np.exp(forest.predict(cells[complete])).mean() < 1.15
    heldout = pd.read_csv(results / "heldout.csv")
    errors = heldout.prediction - zinc
    rmse = pd.read_csv(results / "comparison.csv", index_col="name").rmse
    assert abs(errors.mean()) < 0.02 * zinc.mean()
    assert rmse["random_forest"] == pytest.approx(np.sqrt((errors**2).mean()))
    assert rmse["kriging_with_drift"] < rmse["kriging"] < rmse["mean"]
    assert "coverage" in (results / "report/report.html").read_text("utf-8")
