"""Quantile regression forests, against Meinshausen's weights on scikit-learn's leaves."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, filled, peak_megabytes, plots_of, rows_of, skewed_plots
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import KFold

import toolbox as tb
from toolbox.tools import cv, ml, report
from toolbox.tools.methods.uncertainty import leaves

LEVELS = [0.05, 0.5, 0.95]
NAMES = ["q_0.05", "q_0.5", "q_0.95"]
PREDICTORS = list("abc")


def share_records(forest, known, new, weights=1.0):
    """The share of each known record in the distribution of each new row, as (row, record)."""
    shares = np.zeros((len(new), len(known)))
    for ours, theirs in zip(forest.apply(new).T, forest.apply(known).T, strict=True):
        together = (ours[:, None] == theirs) * np.asarray(weights)
        shares += together / np.maximum(together.sum(axis=1, keepdims=True), 1e-300)
    return shares / shares.sum(axis=1, keepdims=True)


def read_quantiles(shares, observed, levels):
    order = np.argsort(observed := np.asarray(observed))
    reached = shares[:, order].cumsum(axis=1)
    return np.column_stack([observed[order][(reached >= level - 1e-12).argmax(axis=1)] for level in levels])


@pytest.mark.parametrize(
    ("settings", "change"),
    [
        ({}, None),
        ({"min_samples_leaf": 12}, None),
        ({"max_depth": 2}, None),
        ({"n_estimators": 1, "bootstrap": False, "min_samples_leaf": 20}, None),
        ({"max_features": 1}, "counts"),
        ({"loss": "poisson", "min_samples_leaf": 3}, "counts"),
        ({"min_samples_leaf": 12}, "weights"),
        ({"method": "extra_trees"}, None),
        ({}, "constant"),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:The model is constant")
def test_quantiles_and_exceedance_equal_those_of_scikit_learns_leaves(settings, change):
    known, new = skewed_plots(512), skewed_plots(300, seed=1)[PREDICTORS]
    known["target"] = {"counts": known.target // 1, "constant": 2.0}.get(change, known.target)
    weights = np.random.default_rng(0).integers(1, 9, len(known)) if change == "weights" else None
    own = {"n_estimators": 20, **settings}
    given = {"table": known} if weights is None else {"table": known.assign(w=weights), "weight": "w"}
    model = ml.fit(**given, task="values", **own).model
    kind = ExtraTreesRegressor if own.pop("method", None) else RandomForestRegressor
    peer = kind(criterion=own.pop("loss", "squared_error"), random_state=0, **own)
    peer.fit(known[PREDICTORS], known.target, weights)
    levels = [0.95, 0.001, 0.5, 0.05, 0.999, 1 / 3]

    found = ml.predict(model=model, table=new, quantiles=levels, exceeds=2, support="none").table

    shares = share_records(peer, known[PREDICTORS], new, 1.0 if weights is None else weights)
    assert_array_equal(found.filter(like="q_"), read_quantiles(shares, known.target, levels))
    assert_allclose(found.exceedance, shares @ (known.target > 2), atol=1e-7)


def test_an_imported_forest_gives_quantiles_from_the_records_of_its_table():
    known, new = skewed_plots(300), skewed_plots(200, seed=1)[PREDICTORS]
    forest = RandomForestRegressor(30, random_state=0).fit(known[PREDICTORS], known.target)
    some = known[:200]  # Many leaves then hold no record.
    model = ml.from_sklearn(forest, some, cv=cv.random())

    found = ml.predict(model=model, table=new, quantiles=LEVELS, interval=0.8).table

    expected = read_quantiles(share_records(forest, some[PREDICTORS], new), some.target, LEVELS)
    assert_array_equal(found[NAMES], expected)
    assert (found.lower < found.upper).mean() > 0.8
    with pytest.raises(tb.ToolboxError, match="imported without it"):
        ml.predict(model=ml.from_sklearn(forest, known[PREDICTORS]), table=new, exceeds=1)


def test_a_row_whose_leaves_hold_no_record_gets_no_quantile():
    known = pd.DataFrame({"a": np.arange(8.0), "target": np.arange(8.0)})
    forest = RandomForestRegressor(2, bootstrap=False).fit(known[["a"]], known.target)
    model = ml.from_sklearn(forest, known[:4])
    found = ml.predict(model=model, table=known, quantiles=0.5, exceeds=1, support="none").table
    assert_array_equal(
        found[["q_0.5", "exceedance"]].T, [[0, 1, 2, 3, *[np.nan] * 4], [0, 0, 1, 1, *[np.nan] * 4]]
    )


@pytest.mark.parametrize("support", ["flag", "mask", "none"])
def test_maps_equal_tables_at_any_block_size_and_carry_support(model, layers, support, here):
    layers["rain"][:3], layers["height"][-4:] = np.nan, 40
    asked = {
        "model": model,
        "quantiles": [0.95, np.float32(0.05), 0.95, 3 * 0.05],
        "exceeds": 0,
        "support": support,
    }

    maps, rows = ml.predict(predictors=layers, **asked), ml.predict(table=rows_of(layers), **asked).table

    assert maps.quantiles.names == ("q_0.95", "q_0.05", "q_0.15")
    for layer in (*maps.quantiles.layers, maps.exceedance):
        assert layer.support is maps.map.support
        for block in (7, 64):
            assert_array_equal(layer.read(block=block).filled(np.nan).ravel(), rows[layer.name])
        assert_array_equal(rows[layer.name].isna(), rows.prediction.isna())
    tb.save({"q.tif": maps.quantiles})
    assert_allclose(filled(tb.read_stack("q.tif")), filled(maps.quantiles), rtol=1e-6)


def test_a_limit_beyond_the_records_is_certain(model, plots):
    for limit, chance in ((plots.target.min() - 1, 1), (plots.target.max(), 0)):
        assert (ml.predict(model=model, table=plots, exceeds=limit).table.exceedance == chance).all()


def test_a_stored_forest_of_format_1_gives_quantiles_and_their_scores():
    folder = ROOT / "tests/stored/format-1"
    plots, model = pd.read_csv(folder / "plots.csv"), tb.read_model(folder / "forest.model")
    peer = RandomForestRegressor(**{name: model.settings[name] for name in ("n_estimators", "random_state")})
    peer.set_params(
        min_samples_leaf=model.settings["min_samples_leaf"] or 1, max_depth=model.settings["max_depth"]
    )
    x = plots[list(model.names)]

    found = ml.predict(model=model, table=plots, quantiles=LEVELS, interval=0.8).table

    assert_allclose(found.prediction, peer.fit(x, plots.carbon).predict(x))
    assert_array_equal(found[NAMES], read_quantiles(share_records(peer, x, x), plots.carbon, LEVELS))
    assert (found.upper > found.lower).all()


def test_scores_have_the_coverage_and_pinball_loss_of_held_out_quantiles(here, monkeypatch):
    known, new = skewed_plots(300), skewed_plots(200, seed=1)
    fitted = ml.fit(table=known, cv=KFold(3), n_estimators=10)

    def predict(train, test):
        peer = RandomForestRegressor(10, random_state=0).fit(train[PREDICTORS], train.target)
        return read_quantiles(share_records(peer, train[PREDICTORS], test[PREDICTORS]), train.target, LEVELS)

    held = np.vstack([predict(known.iloc[a], known.iloc[b]) for a, b in KFold(3).split(known)])
    scored = ml.score(model=fitted.model, table=new)
    for result, truth, found in ((fitted, known.target, held), (scored, new.target, predict(known, new))):
        pooled, row = (
            result.scores.set_index("fold").loc["pooled"],
            result.coverage.set_index("expected").loc[0.9],
        )
        losses = [mean_pinball_loss(truth, q, alpha=level) for level, q in zip(LEVELS, found.T, strict=True)]
        assert pooled.pinball == pytest.approx(np.mean(losses))
        assert pooled.coverage_90 == row.coverage == truth.between(found[:, 0], found[:, 2]).mean()
        assert_allclose([row.below, row.width], [(truth < found[:, 0]).mean(), np.ptp(found, axis=1).mean()])
    assert (
        "coverage" not in ml.fit(table=known, cv=KFold(3), method="gradient_boosting", max_iter=2).available
    )

    tb.save({"a.model": fitted.model, "coverage.png": fitted.coverage})
    monkeypatch.setattr(type(fitted.model.learner), "fit", None)  # The file must hold all that is needed.
    before, after = (ml.predict(model=m, table=new, interval=0.9).table for m in (fitted.model, "a.model"))
    pd.testing.assert_frame_equal(before, after)


def test_a_nested_search_keeps_held_out_quantiles():
    known = skewed_plots(150)
    given = {"table": known, "cv": KFold(3), "n_estimators": 5}
    nested = ml.tune(**given, grid={"min_samples_leaf": [3]}, nested=True)
    pd.testing.assert_frame_equal(nested.coverage, ml.fit(**given, min_samples_leaf=3).coverage)


def test_the_report_plots_the_coverage(plots, drivers, tmp_path):
    fitted = ml.fit(table=plots, cv=cv.random(k=3), n_estimators=5)
    tb.save({tmp_path / "report": report.applicability(model=fitted.model, predictors=drivers)})
    share = fitted.scores.set_index("fold").coverage_90["pooled"]
    page = (tmp_path / "report/report.html").read_text("utf-8")
    assert (
        f'alt="The quantiles 0.05 and 0.95 should enclose 90% of those values, and enclose {share:.0%}.'
        in page
    )


@pytest.mark.parametrize(("count", "seed"), [(800, 0), (1500, 1)])
def test_intervals_hold_in_each_fifth_and_on_both_sides_of_a_predictor_of_the_noise(count, seed):
    model = ml.fit(table=skewed_plots(count, seed), cv=cv.random(), n_estimators=50).model

    found = ml.predict(model=model, table=skewed_plots(5000, 9), interval=0.9).table.dropna(subset="lower")

    is_covered = found.target.between(found.lower, found.upper)
    for groups in (pd.qcut(found.prediction, 5, labels=False), found.c > 0):
        assert is_covered.groupby(groups).mean().between(0.84, 0.96).all()
    assert found.prediction.between(found.lower, found.upper).all() and found.lower.min() >= 0


@pytest.mark.parametrize("settings", [{}, {"bootstrap": False}], ids=str)
def test_intervals_hold_where_quantiles_coincide(settings):
    known, new = (each.assign(target=each.target // 2) for each in (skewed_plots(800), skewed_plots(3000, 1)))
    model = ml.fit(table=known, task="values", cv=cv.random(), n_estimators=10, **settings).model
    found = ml.predict(model=model, table=new, interval=0.9).table.dropna(subset="lower")
    assert found.target.between(found.lower, found.upper).mean() > 0.86
    assert (found.upper - found.lower).mean() < 4 * known.target.std()


def test_memory_grows_with_neither_the_rows_nor_the_records_in_large_leaves(monkeypatch):
    known, new = skewed_plots(20_000), skewed_plots(20_000, 1)
    exact, sampled = (ml.fit(table=known, n_estimators=100, max_depth=2, max_features=1).model for _ in "ab")
    asked = {"table": new, "quantiles": [0.5], "support": "none"}
    expected = ml.predict(model=exact, **asked).table["q_0.5"]
    monkeypatch.setattr(leaves, "_MOST_ENTRIES", 100_000)
    monkeypatch.setattr(leaves, "_ENTRIES_AT_ONCE", 1000)
    with tb.use_threads(1), peak_megabytes() as peak:
        found = ml.predict(model=sampled, **asked).table["q_0.5"]
    assert peak() < 14  # The leaves of all rows, or the entries of all records, would take 16.
    assert_allclose(found, expected, rtol=0.05)


def test_mistakes_are_named(model, plots, layers):
    classes = ml.fit(table=plots_of(layers, "two"), n_estimators=2).model
    per_class = ml.potential(landscape=(layers["soil"] > 5) * 1, drivers=layers, n_estimators=2).model
    boosted = ml.fit(table=plots, method="gradient_boosting", max_iter=2).model
    for given, settings, message in (
        (classes, {"quantiles": [0.5]}, '"quantiles" needs a model of values.*probabilities'),
        (per_class, {"exceeds": 0}, '"exceeds" needs a model of values'),
        (boosted, {"quantiles": [0.5]}, "needs a forest.*method: random_forest.*interval"),
        (model, {"quantiles": [5, 95]}, r"unlike 5. Write them as \[0.05, 0.95\]"),
        (model, {"quantiles": [0, 0.5]}, "above 0 and below 1"),
        (model, {"quantiles": [np.nan]}, "quantiles"),
        (model, {"quantiles": []}, "quantiles"),
        (model, {"exceeds": np.nan}, "exceeds"),
    ):
        with pytest.raises(tb.ToolboxError, match=message):
            ml.predict(model=given, predictors=layers, **settings)
