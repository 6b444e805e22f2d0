import numpy as np
import pandas as pd
import pytest
from helpers import embedded, patchy, placed, rows_of
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import toolbox as tb
from toolbox.tools import ml, report, sample

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")


def world(seed, side):
    """The records miss the high ground."""
    rng = np.random.default_rng(seed)
    layers = {name: patchy(rng, side, side / 30) for name in "abc"}
    low = placed({"low": (layers["a"] < 0.8).astype("uint8")})["low"]
    return layers, placed(layers), sample.cells(stack=placed(layers), cells=low, n=150, seed=seed)


def inside(training, stack):
    return int(ml.aoa(training=training, predictors=stack).aoa.read().sum())


@pytest.mark.parametrize("seed", range(4))
def test_twenty_suggested_samples_add_twice_the_area_of_twenty_random_ones(seed):
    _, stack, records = world(seed, 200)
    suggested = sample.suggest(rule=ml.aoa(training=records).rule, predictors=stack)
    before = inside(records, stack)

    def gain(more):
        return inside(pd.concat([records, more[records.columns]]), stack) - before

    by_chance = np.mean([gain(sample.cells(stack=stack, n=20, seed=100 + i)) for i in range(5)])
    assert len(suggested) == 20 and gain(suggested) > 2 * by_chance > 0


@pytest.mark.parametrize("side", [50, 600])  # of the larger, a sample stands for all cells
def test_each_place_adds_the_area_that_it_says(side):
    layers, stack, records = world(0, side)
    found = ml.aoa(training=records, predictors=stack)
    suggested = sample.suggest(rule=found.rule, predictors=stack, n=6)
    weights, radius = dict.fromkeys("abc", 1), found.rule.threshold * found.rule.mean_distance
    outside = embedded(records, rows_of(layers)[found.aoa.read().ravel() == 0], weights)[1]

    covers = cdist(embedded(records, suggested, weights)[1], outside) <= radius

    totals = np.logical_or.accumulate(covers).sum(axis=1) * 900
    assert_allclose(suggested.total_area, totals, rtol=1e-9 if side == 50 else 0.05)
    assert suggested.added_area.is_monotonic_decreasing
    if side == 50:
        assert covers[0].sum() == (cdist(outside, outside) <= radius).sum(axis=1).max()
    assert_allclose(sample.points(table=suggested[["geometry"]], stack=stack)[[*"abc"]], suggested[[*"abc"]])


def test_places_keep_to_the_access_mask():
    _, stack, records = world(1, 100)
    road = np.zeros((100, 100), "uint8")
    road[::10] = 1
    rule = ml.aoa(training=records).rule
    suggested = sample.suggest(rule=rule, predictors=stack, access=road, n=5)
    assert list(sample.points(table=suggested, stack=placed({"road": road})).road) == [1] * 5
    with pytest.raises(tb.ToolboxError, match='"access" is zero wherever'):
        sample.suggest(rule=rule, predictors=stack, access=0 * road)


def test_each_unseen_category_needs_a_sample_of_its_own():
    soil = np.repeat([1, 2, 8, 9, 9], 10)[:, None] + np.zeros((50, 20), int)
    stack = placed({"soil": soil, "a": np.tile(np.arange(20) % 2, (50, 1))})
    records = pd.DataFrame({"soil": [1, 1, 2, 2], "a": [0, 1, 0, 1]})
    rule = ml.aoa(training=records, categorical=["soil"]).rule
    suggested = sample.suggest(rule=rule, predictors=stack)
    assert suggested.groupby("soil").added_area.sum().to_dict() == {8: 200 * 900, 9: 400 * 900}
    assert sample.suggest(rule=rule, predictors=stack, cells=soil < 3).empty


def test_the_report_recommends_them():
    _, stack, records = world(0, 60)
    model = ml.fit(table=records.assign(target=records.a + records.b), n_estimators=5).model
    first = sample.suggest(model=model, predictors=stack).geometry[0]
    text = report.applicability(model=model, predictors=stack)["DOMAIN_OF_APPLICABILITY.md"]
    assert "## Where to sample next" in text and f"- x {first.x:.7g}, y {first.y:.7g}: about" in text
