"""Each example of the gallery runs, and shows what it is there to show."""

import pytest
from helpers import ROOT

import toolbox as tb
from toolbox import gallery

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")


def results_of(name, folder):
    tb.run(gallery.write(name, folder))
    return folder / "results"


def pooled(path):
    return tb.read_table(path, text=["fold"]).set_index("fold").loc["pooled"]


@pytest.mark.parametrize("name", gallery.list_summaries())
def test_an_example_has_a_picture(name):
    assert (ROOT / "gallery" / f"{name}.png").exists()


def test_plum_island_beats_the_commonest_class_and_judges_every_cell(tmp_path):
    results = results_of("plum-island", tmp_path)

    observed = tb.read_map(tmp_path / "landuse.tif", band="1999").read()
    predicted = tb.read_map(results / "landuse_predicted.tif")
    states = tb.read_map(results / "landuse_predicted.support.tif").read()
    assert (predicted.read() == observed).mean() > 1.5 * (observed == 1).mean()  # forest is the commonest
    assert [category.name for category in predicted.categories.values()] == ["forest", "built", "other"]
    assert abs(tb.read_stack(results / "probability.tif").read().sum(axis=0) - 1).max() < 1e-6
    assert set(states.compressed()) == {1, 2, 3}
    assert states.count() == observed.count()


def test_urban_expansion_foresees_1999_better_than_chance(tmp_path):
    scores = pooled(results_of("urban-expansion", tmp_path) / "scores_1999.csv")
    assert scores["auc"] > 0.6


def test_the_sloths_range_favours_its_sightings(tmp_path):
    results = results_of("sloth-range", tmp_path)
    assert pooled(results / "scores.csv")["auc"] > 0.75
    everywhere = tb.read_stack(results / "suitability.tif")["1"].read()
    assert tb.read_table(results / "sightings.csv")["1"].mean() > 4 * everywhere.mean()


def test_the_meadows_strip_is_a_new_combination(tmp_path):
    reason = tb.read_map(results_of("coastal-meadow", tmp_path) / "reason.tif")
    is_novel = reason.read() == 6
    assert (tmp_path / "results/report/report.html").exists()
    on_strip = tb.read_map(tmp_path / "dyke.tif").read() == 1
    assert reason.categories[6].name == "novel_multivariate_combination"
    assert is_novel[on_strip].mean() > 0.98
    assert is_novel[~on_strip].mean() < 0.01


def test_soil_carbon_sums_the_horizons_and_predicts_the_stock(tmp_path):
    results = results_of("soil-carbon", tmp_path)
    first = tb.read_table(tmp_path / "horizons.csv").query("profile == '001'")
    stock = (first.carbon * first.density * [10, 15, 5, 0]).sum()
    assert tb.read_table(results / "profiles.csv").set_index("profile").stock["001"] == pytest.approx(stock)
    assert pooled(results / "scores.csv")["r2"] > 0.8


def test_future_range_is_less_supported_than_todays(tmp_path):
    results = results_of("future-range", tmp_path)
    now, then = (
        (tb.read_map(results / f"{name}.support.tif").read() == 3).mean() for name in ("now", "future")
    )
    assert now < 0.05 < 0.3 < then
    cutoff = tb.read_table(results / "cutoff.csv").iloc[0]
    assert cutoff.sensitivity > 0.7 and cutoff.tss == pytest.approx(pooled(results / "scores.csv")["tss"])
    assert tb.read_map(results / "future.tif").cutoff == pytest.approx(cutoff.cutoff)
    assert (results / "ranges.png").exists()


def test_forest_regrowth_expects_the_area_that_was_observed(tmp_path):
    results = results_of("forest-regrowth", tmp_path)
    assert pooled(results / "scores.csv")["auc"] > 0.8
    areas = (
        tb.read_table(results / "area.csv").query("`class` == 1").groupby("healpix").sum(numeric_only=True)
    )
    observed = tb.read_table(results / "observed.csv").set_index("healpix").changed_total[areas.index]
    assert areas.expected_area.sum() == pytest.approx(observed.sum(), rel=0.1)
    assert areas.raw_score_sum.sum() > 3 * observed.sum() and areas.expected_area.corr(observed) > 0.95
    assert set(tb.read_map(results / "year.tif").read().compressed()) == set(range(2003, 2009))
    assert (
        tb.read_map(results / "potential.support.tif").read().count()
        == tb.read_map(results / "potential.tif").read().count()
    )


def test_soil_moisture_has_no_support_in_the_heat_wave(tmp_path):
    results = results_of("soil-moisture", tmp_path)
    weeks = tb.read_stack(results / "moisture.nc")
    usual, hot = ((weeks[day].states.read() == 3).mean() for day in ("2023-06-12", "2023-07-17"))
    assert len(weeks) == 13 and len(tb.read_stack(results / "monthly.nc")) == 3
    assert usual < 0.2 < 0.8 < hot
    assert pooled(results / "scores.csv")["r2"] > 0.8
    assert gallery.write("soil-moisture", tmp_path).exists()


def test_kriging_is_the_best_baseline_of_the_interpolation(tmp_path):
    scores = tb.read_table(results_of("interpolation", tmp_path) / "comparison.csv").query(
        "kind == 'baseline'"
    )
    assert (scores.name.iloc[0], scores.name.iloc[-1]) == ("kriging", "mean")
    assert set(scores.n) == {20 * 44}


def test_an_example_is_written_again_but_never_over_an_edit(tmp_path):
    graph = gallery.write("plum-island", tmp_path)
    assert gallery.write("plum-island", tmp_path) == graph
    graph.write_text("mine")
    with pytest.raises(tb.ToolboxError, match="graph.yaml exists"):
        gallery.write("plum-island", tmp_path)
    assert graph.read_text() == "mine"
