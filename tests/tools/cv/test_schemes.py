import numpy as np
import pandas as pd
import pyproj
import pytest
from helpers import fold_of, located
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, cross_val_score

import toolbox as tb
from toolbox.tools import cv, ml


def test_an_empty_label_is_never_held_out():
    table = pd.DataFrame({"site": ["b", "a", None, "b ", " ", "c"]})
    assert fold_of(cv.column(column="site"), table).tolist() == [1, 0, -1, 1, -1, 2]


def test_blocks_stay_whole_and_folds_are_even():
    x, y = np.random.default_rng(0).uniform(500_000, 520_000, (2, 3000))
    table = located(x, y, 32618)

    folds = fold_of(cv.blocks(size=2000, k=4), table)

    assert pd.Series(folds).groupby([x // 2000, y // 2000]).nunique().max() == 1
    assert np.ptp(np.bincount(folds)) < 60
    assert_array_equal(folds, fold_of(cv.blocks(size=2000, k=4), table))
    assert (folds != fold_of(cv.blocks(size=2000, k=4, seed=2), table)).any()


@pytest.mark.parametrize(
    ("crs", "lon", "lat"), [(4326, 20, 65), (3857, 20, 65), (2263, -74, 40.7), (4326, 0, -3)]
)
@pytest.mark.parametrize("bearing", [0, 90])
def test_block_size_is_metres_on_the_ground(crs, lon, lat, bearing):
    walk = pyproj.Geod(ellps="WGS84").fwd(
        [lon] * 3000, [lat] * 3000, [bearing] * 3000, np.arange(3000) * 10.0
    )

    folds = fold_of(cv.blocks(size=3000, k=10), located(*walk[:2], 4326).to_crs(crs))

    assert np.median(np.diff(np.flatnonzero(np.diff(folds)))) == pytest.approx(300, rel=0.01)


def test_a_scheme_is_a_scikit_learn_splitter():
    table = pd.DataFrame({"a": np.arange(30.0), "site": np.arange(30) % 3})
    scores = cross_val_score(LinearRegression(), table, 2 * table.a, cv=cv.column(column="site"))
    assert scores == pytest.approx([1, 1, 1])


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("as_list", [False, True])
def test_fold_indices_refer_to_the_table_as_passed(plots, as_list):
    plots.loc[:49, "rain"] = np.nan
    scheme = list(KFold(4).split(plots)) if as_list else KFold(4)

    training = ml.aoa(model=ml.fit(table=plots, cv=scheme, sample=200, n_estimators=1).model).training

    assert len(training) == 200
    assert_array_equal(training.fold, training.record // 100)


def test_a_splitter_sees_the_target(plots):
    plots["target"] = np.where(plots.index < 40, "rare", "common")

    training = ml.aoa(model=ml.fit(table=plots, cv=StratifiedKFold(4), n_estimators=1).model).training

    assert training.fold[:40].value_counts().tolist() == [10] * 4


def test_mistakes_are_named(plots):
    near = located(np.arange(50) + 500_000, np.full(50, 4e6), 32618)
    for training, scheme, message in [
        (plots, cv.blocks(size=100), "needs the locations"),
        (near, cv.blocks(size=5000), "1 occupied block, fewer than the 5 folds. Try size "),
        (located([0, np.nan], [0, 1], 32618), cv.blocks(size=1), r"no usable location for 1 record \(rows 1"),
        (plots, cv.column(column="site"), 'no column "site"'),
        (plots.assign(site=1), cv.column(column="site"), "no record to train on"),
        (plots.assign(site=None), cv.column(column="site"), "holds no record out"),
        (plots, [([0, 1], [400])], "from 0 to 399"),
        (plots, [([0, 1], [1, 2])], "both trains on and holds out 1 record"),
        (plots, [0, 1], "not a .train, test. pair"),
        (plots, GroupKFold(3), "use cv.column"),
        (plots, 5, "needs a cv"),
    ]:
        with pytest.raises(tb.ToolboxError, match=message):
            ml.aoa(training=training, cv=scheme)
