"""Times maps from imported XGBoost and LightGBM models beside their own predict."""

import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import baseline
import lightgbm
import numpy as np
import pandas as pd
import rasterio
import xgboost
from timing import arguments, heading, row, timed
from workloads import regrowth

import toolbox as tb
from toolbox.tools import ml


def compare_maps(name: str, booster: Any, train: pd.DataFrame, layers: dict[str, Any]) -> None:
    """The peer is given a finished array of rows, while the toolbox starts from the layers."""
    x = np.column_stack([layer.ravel() for layer in layers.values()])
    booster.fit(train[list(layers)].to_numpy(x.dtype), train.label)
    model = ml.from_sklearn(booster, train, column="label", columns=list(layers))

    def predict() -> Any:
        return ml.predict(model=model, predictors=layers, support="none").probability["1"].read()

    predict()  # It loads the kernel.
    started = time.process_time()
    slow, expected = timed(lambda: booster.predict_proba(x)[:, 1])
    between = time.process_time()
    fast, found = timed(predict, 3)
    ended = time.process_time()
    np.testing.assert_allclose(found.ravel(), expected, rtol=0, atol=1e-5)
    row(name, slow, fast)
    row("Its processor time", between - started, (ended - between) / 3)


def main() -> None:
    options = arguments(__doc__).parse_args()
    warnings.simplefilter("ignore", tb.ToolboxWarning)
    with TemporaryDirectory() as folder:
        regrowth.write(Path(folder), options.side, options.records, options.seed)
        train = pd.read_csv(Path(folder) / "train.csv")
        with rasterio.open(Path(folder) / "predictors.tif") as file:
            layers = dict(zip(baseline.NAMES, file.read(), strict=True))
    heading(f"A map of {options.side**2:,} cells")
    for trees in (100, options.trees):
        settings = {"n_estimators": trees, "learning_rate": 10 / trees}
        compare_maps(f"XGBoost, {trees} trees", xgboost.XGBClassifier(**settings), train, layers)
        compare_maps(
            f"LightGBM, {trees} trees", lightgbm.LGBMClassifier(**settings, verbose=-1), train, layers
        )


if __name__ == "__main__":
    main()
