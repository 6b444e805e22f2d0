import numpy as np
import pandas as pd
import pytest
from affine import Affine
from helpers import embedded, filled, landscape, rows_of, write_raster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.model_selection import RepeatedKFold

import toolbox as tb
from toolbox.tools import cv, ml

EQUAL = {"height": 1, "rain": 1, "soil": 1}


def fence(di):
    first, third = np.quantile(di, [0.25, 0.75])
    return min(third + 1.5 * (third - first), max(di))


def test_each_planted_case_gets_its_reason_and_state():
    line = np.linspace(0, 100, 101) + np.random.default_rng(0).uniform(-0.4, 0.4, 101)
    training = pd.DataFrame({"a": line, "b": line, "kind": "x"})
    rule = ml.aoa(training=training, review_quantile=0.5).rule
    step = (rule.threshold + rule.review_threshold) / 2 * rule.mean_distance * training.a.std() / 2**0.5
    cases = [
        (line[50], line[50], "x", 1, "none", 1),
        (np.nan, 50, "x", 0, "missing_required_predictor", 255),
        (50, 50, None, 1, "missing_required_predictor", 255),
        (line[50], line[50], "y", 0, "invalid_upstream_qa", 3),
        (line[50], line[50], "x", np.nan, "invalid_upstream_qa", 3),
        (line[50], line[50], "y", 1, "unseen_category", 3),
        (line[0] - 0.01, line[0], "x", 1, "below_training_min", 2),
        (-50, 500, "x", 1, "below_training_min", 3),
        (line[100], line[100] + 0.01, "x", 1, "above_training_max", 2),
        (20, 80, "x", 1, "novel_multivariate_combination", 3),
        (line[50] + step, line[50] - step, "x", 1, "near_threshold", 2),
        (line[0], line[0], "x", 1, "sparse_training_tail", 1),
    ]
    new = pd.DataFrame(cases, columns=["a", "b", "kind", "qa", "expected_reason", "expected_state"])

    result = ml.aoa(rule=rule, table=new, quality="qa")

    table = result.table
    assert table.reason.tolist() == table.expected_reason.tolist()
    assert table.support.tolist() == table.expected_state.tolist()
    assert table.aoa.fillna(-1).tolist() == [{3: 0, 255: -1}.get(state, 1) for state in table.support]
    assert table["flags"].tolist()[:8] == [0, 1, 1, 2 + 4, 2, 4, 8 + 128, 8 + 16]
    assert table.loc[7, ["range_a", "range_b", "range_kind"]].tolist() == ["below", "above", "within"]
    summary = result.summary.set_index(["by", "name"])
    assert summary.cells["state"].tolist() == [2, 3, 5, 2]
    assert summary.cells["predictor"].to_dict() == {"a": 2, "b": 2, "kind": 2}
    assert summary.share["state", "outside"] == 0.5


def test_maps_equal_tables_at_any_block_size_and_thread_count(model):
    layers = landscape(3)
    layers["rain"][3:9], layers["soil"][20:22] = np.nan, 4
    quality = np.add.outer(np.arange(45), np.arange(70)) % 9
    table = ml.aoa(model=model, table=rows_of({**layers, "qa": quality}), quality="qa", lpd=True).table

    result = ml.aoa(model=model, predictors=layers, quality=quality, lpd=True)

    for name in ("di", "aoa", "lpd", "flags", "analogue"):
        for block, threads in ((7, 3), (None, 1)):
            with tb.use_threads(threads):
                found = filled(getattr(result, name), block)
            assert_array_equal(found.ravel(), table[name].to_numpy(float, na_value=np.nan))
    for layer, column in [
        (result.reason, "reason"),
        (result.limiting, "limiting"),
        (result.ranges["soil"], "range_soil"),
    ]:
        assert [layer.categories[c].name for c in layer.read().compressed()] == table[
            column
        ].dropna().tolist()


@pytest.mark.parametrize("distance", ["euclidean", "mahalanobis"])
def test_limiting_is_the_predictor_that_adds_most(distance):
    rng = np.random.default_rng(0)
    training, new = (
        pd.DataFrame(rng.normal(size=(n, 3)) @ rng.normal(size=(3, 3)), columns=list("abc")) for n in (90, 50)
    )
    inverse = np.linalg.inv(training.cov() if distance == "mahalanobis" else np.diag(training.var()))

    table = ml.aoa(training=training, table=new, distance=distance).table

    gaps = (
        new.to_numpy() - training.to_numpy()[cdist(new, training, "mahalanobis", VI=inverse).argmin(axis=1)]
    )
    assert table.limiting.tolist() == list(training.columns[(gaps * (gaps @ inverse)).argmax(axis=1)])


def test_mahalanobis_takes_categories(plots, layers):
    training, new = plots[list(layers)], rows_of(layers)[::9]
    known, asked = embedded(training, new, EQUAL, ["soil"])
    inverse = np.linalg.pinv(np.cov(known.T), rcond=1e-8)

    found = ml.aoa(training=training, table=new, categorical=["soil"], distance="mahalanobis").table

    expected = cdist(asked, known, "mahalanobis", VI=inverse).min(axis=1)
    assert_allclose(found.di, expected / pdist(known, "mahalanobis", VI=inverse).mean(), atol=1e-12)


def test_given_weights_override_importance_which_overrides_the_models(plots, layers):
    fitted = ml.fit(table=plots, n_estimators=3)
    importance = pd.DataFrame([{"soil": -1, "rain": 2, "height": 3}])

    def weights(**arguments):
        return list(ml.aoa(model=fitted.model, **arguments).rule.weights.values())

    assert weights() == fitted.importance.iloc[0].tolist()
    assert weights(importance=importance) == [3, 2, 0]
    assert weights(importance=importance, weights="equal") == [1, 1, 1]
    assert weights(importance=importance, weights=pd.Series({"rain": 5, "soil": 6, "height": 4})) == [4, 5, 6]


def test_the_threshold_follows_cv_else_the_models_folds(plots, layers):
    plots = plots.assign(site=np.arange(400) % 4, band=plots.height // 2)
    model = ml.fit(table=plots, columns=list(layers), cv=cv.column(column="site"), n_estimators=1).model
    distances = cdist(*[embedded(plots, plots, EQUAL)[0]] * 2)

    for scheme, column in ((None, "site"), (cv.column(column="band"), "band")):
        result = ml.aoa(model=model, cv=scheme, weights="equal")

        labels = plots[column].to_numpy()
        di = np.where(labels[:, None] == labels, np.inf, distances).min(axis=1) / result.rule.mean_distance
        assert result.rule.threshold == pytest.approx(fence(di))
        assert result.rule.review_threshold == pytest.approx(min(np.quantile(di, 0.9), fence(di)))
        assert_array_equal(result.training.fold, labels)
        assert column in repr(result.rule)


def test_a_model_from_maps_gets_block_folds(drivers, layers):
    model = ml.fit(predictors=drivers, target=layers["rain"] + 0.05, n_estimators=1).model

    result = ml.aoa(model=model)

    folds = result.training.fold.to_numpy().reshape(45, 70)
    assert set(folds.ravel()) == set(range(5))
    assert (folds[:, 1:] == folds[:, :-1]).mean() > 0.8
    assert "blocks" in repr(result.rule)


def test_repeats_are_pooled(plots, layers):
    splitter, training = RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), plots[list(layers)]
    known = embedded(training, training, EQUAL)[0]
    di = np.concatenate([cdist(known[b], known[a]).min(axis=1) for a, b in splitter.split(known)])

    result = ml.aoa(training=training, cv=splitter)

    assert result.rule.threshold == pytest.approx(fence(di / pdist(known).mean()))
    assert len(result.training) == len(training)


def test_analogue_is_a_row_of_the_table_as_passed():
    training = pd.DataFrame({"a": [np.nan, 1, np.nan, 5, 9]})
    with pytest.warns(tb.ToolboxWarning, match="Left out 2"):
        result = ml.aoa(training=training, table=pd.DataFrame({"a": [8.0, 0]}))
    assert result.table.analogue.tolist() == [4, 1]
    assert result.training.record.tolist() == [1, 3, 4]


def test_a_constant_predictor_adds_no_distance_but_has_a_range(plots):
    training, new = plots[["height", "rain"]], plots[["height", "rain"]][:2]

    table = ml.aoa(training=training.assign(flat=0.1), table=new.assign(flat=[0.1, 7])).table

    assert table.di.tolist() == [0, 0]
    assert (table.support[1], table.reason[1]) == (2, "above_training_max")


def test_float32_rounding_is_not_beyond_the_range():
    training = pd.DataFrame({"a": [0.7, 3.0, 12.3]})
    found = ml.aoa(training=training, predictors={"a": np.float32([[0.7, 12.3, 12.3001]])}, tails=(0, 1))
    assert found.ranges.read().ravel().tolist() == [0, 0, 2]


def test_recoding_categories_leaves_di_unchanged(plots, layers):
    def di(codes):
        training = plots[list(layers)].assign(soil=plots.soil.map(codes))
        recoded = layers | {"soil": np.vectorize(codes.get)(layers["soil"])}
        return filled(ml.aoa(training=training, predictors=recoded, categorical="soil").di)

    assert_allclose(di({3: 1, 7: 2, 10: 3, 500: 4}), di({3: 10, 7: 500, 10: 7, 500: -2}), rtol=1e-13)


def test_duplicates_that_zero_the_threshold_are_reported(plots):
    with pytest.warns(tb.ToolboxWarning, match="threshold is 0.*cv.column"):
        ml.aoa(training=pd.concat([plots, plots]))


def test_the_mean_distance_of_many_records_is_a_stated_estimate():
    values = np.random.default_rng(0).permutation(60_000) * 1.0
    exact = (len(values) + 1) / 3 / values.std(ddof=1)

    given = {"training": pd.DataFrame({"a": values}), "columns": ["a"]}
    rule = ml.aoa(**given).rule

    assert abs(rule.mean_distance - exact) < 4 * rule.mean_distance_error < 0.003 * exact
    assert rule.mean_distance == ml.aoa(**given).rule.mean_distance


@pytest.mark.parametrize(
    ("crs", "transform", "area"),
    [
        ("EPSG:32618", Affine(30, 0, 500_000, 0, -30, 4_600_000), 900 * 45 * 70),
        ("EPSG:2263", Affine(100, 0, 980_000, 0, -100, 200_000), (120_000 / 3937) ** 2 * 45 * 70),
        ("EPSG:4326", Affine(360 / 70, 0, -180, 0, -4, 90), 510_065_621.724e6),
        # At 60 degrees Web Mercator doubles lengths; the ellipsoid adds 0.33%.
        ("EPSG:3857", Affine(2, 0, 0, 0, -2, 8_399_783), 1.003_35 * 45 * 70),
    ],
)
def test_areas_are_true_square_metres(tmp_path, model, layers, crs, transform, area):
    drivers = write_raster(tmp_path / "x.tif", layers, crs=crs, transform=transform)

    states = ml.aoa(model=model, predictors=drivers).summary.query("by == 'state'")

    assert states.area.sum() == pytest.approx(area, rel=1e-4 if crs == "EPSG:3857" else 1e-10)
    assert states.share.sum() == pytest.approx(1)


def test_mistakes_are_named(model, plots):
    rule = ml.aoa(model=model).rule
    for arguments, message in [
        ({}, "exactly one of"),
        ({"model": model, "training": plots}, "exactly one of"),
        ({"model": model, "weights": {"hieght": 1, "rain": 1, "soil": 1}}, 'Did you mean "height"'),
        ({"model": model, "weights": {"rain": 1}}, 'no weight for "height", "soil"'),
        ({"model": model, "weights": dict.fromkeys(EQUAL, 0)}, "weight above 0"),
        ({"model": model, "importance": plots}, "needs one row"),
        ({"model": model, "tails": (0.9, 0.1)}, "a low and then a high"),
        ({"model": model, "columns": ["rain"]}, 'only with the input "training"'),
        ({"rule": rule, "weights": "equal"}, "frozen"),
        ({"rule": rule, "table": plots, "quality": "qa"}, 'no quality column "qa"'),
        ({"training": plots[:1]}, "at least two"),
    ]:
        with pytest.raises(tb.ToolboxError, match=message):
            ml.aoa(**arguments)
