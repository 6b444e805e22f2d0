"""Records know their roles: only predictors predict, groups stay whole, and classes keep their codes."""

import numpy as np
import pandas as pd
import pytest
import shapely
from helpers import UTM, patchy, placed, shapes_of, write_band, write_sidecar
from numpy.testing import assert_array_equal

import toolbox as tb
from toolbox.tools import cv, ml, raster, sample, table

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")

SIDE, FEW = 90, {"n_estimators": 10}
ENDINGS = ["csv", "xlsx", "parquet", "gpkg", "geojson"]


@pytest.fixture(scope="module")
def fields():
    rng = np.random.default_rng(0)
    return {name: patchy(rng, SIDE, 4) for name in "abc"}


@pytest.fixture(scope="module")
def stack(fields):
    return placed(fields)


@pytest.fixture(scope="module")
def survey(fields, stack):
    rng = np.random.default_rng(1)
    rows, columns = rng.integers(0, SIDE, (2, 200))
    zinc = fields["a"][rows, columns] + rng.normal(0, 0.2, 200)
    points = shapely.points(*(UTM["transform"] @ (columns + 0.5, rows + 0.5)))
    brought = {"zinc": zinc, "lead": 2 * zinc + 1, "surveyor": rng.choice(["north team", "south team"], 200)}
    return sample.points(table=shapes_of(points, UTM["crs"], **brought), stack=stack)


@pytest.fixture(scope="module")
def polygons(stack):
    """Their classes have nothing to do with the layers."""
    rows, columns = np.divmod(np.random.default_rng(2).permutation(81)[:40], 9)
    west, north = UTM["transform"] @ (10 * columns, 10 * rows)
    squares = shapes_of(shapely.box(west, north - 90, west + 90, north), UTM["crs"], cover=["x", "y"] * 20)
    return sample.points(table=squares, stack=stack)


def names_of(records, column="zinc", **settings):
    return ml.fit(table=records, column=column, **FEW, **settings).model.names


def test_what_the_points_brought_is_no_predictor_unless_it_is_listed(survey):
    assert names_of(survey) == ("a", "b", "c")
    assert names_of(survey, columns=["lead", "a"]) == ("lead", "a")


def test_table_tools_and_pandas_pass_the_roles_on(survey):
    assert names_of(table.filter(table=survey, where="a > -1")) == ("a", "b", "c")
    assert names_of(survey.iloc[:150].rename(columns={"lead": "pb"})) == ("a", "b", "c")
    assert names_of(survey.assign(ab=survey.a * survey.b)) == ("a", "b", "c", "ab")
    predicted = ml.predict(model=ml.fit(table=survey, column="zinc", **FEW).model, table=survey).table
    assert names_of(predicted) == ("a", "b", "c")


def test_a_column_that_replaces_another_does_not_get_its_role(survey):
    with pytest.raises(tb.ToolboxError, match='"plot_id" looks like a serial number'):
        names_of(survey.drop(columns="c").assign(plot_id=range(len(survey))))


def test_the_sidecar_of_another_table_gives_no_roles(tmp_path, survey):
    tb.save({tmp_path / "t.csv": survey})
    other = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 8)), columns=list("klmnopqr"))
    other.to_csv(tmp_path / "t.csv", index=False)
    assert names_of(tmp_path / "t.csv", "r") == tuple("klmnopq")


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_format_keeps_roles_and_groups(tmp_path, survey, polygons, ending):
    tb.save({tmp_path / f"survey.{ending}": survey, tmp_path / f"cells.{ending}": polygons})

    assert names_of(tmp_path / f"survey.{ending}") == ("a", "b", "c")
    folds = cv.split(table=tmp_path / f"cells.{ending}", cv=cv.random()).table
    assert (folds.groupby("polygon").fold.nunique() == 1).all()


def test_our_own_csv_knows_its_crs_and_loses_its_sidecar_when_it_is_replaced(tmp_path, survey):
    path = tmp_path / "t.csv"
    tb.save({path: survey})
    assert tb.read_table(path, x="x", y="y").crs == survey.crs

    tb.save({path: pd.DataFrame({"lead": survey.lead, "zinc": survey.zinc})})
    assert names_of(path) == ("lead",)


@pytest.mark.parametrize(
    ("name", "values", "what"),
    [
        ("PlotID", np.arange(400) // 2, "serial number"),
        ("row", np.arange(400) + 1001, "serial number"),
        ("Longitude", np.linspace(5, 6, 400), "coordinate"),
        ("utm_northing", np.linspace(5e6, 6e6, 400), "coordinate"),
    ],
)
def test_a_serial_number_or_a_coordinate_stops_the_fit_unless_it_is_listed(plots, name, values, what):
    sheet = plots.assign(**{name: values})
    with pytest.raises(tb.ToolboxError, match=f'"{name}" looks like a {what}'):
        names_of(sheet, "target")
    assert names_of(sheet, "target", columns=["rain", name]) == ("rain", name)


def test_a_column_that_repeats_the_classes_stops_the_fit(plots):
    sheet = plots.assign(target=np.where(plots.rain > 0.5, "wet", "dry"), code=(plots.rain > 0.5) * 4)
    with pytest.raises(tb.ToolboxError, match='"code" only repeats the target'):
        names_of(sheet, "target")


@pytest.mark.parametrize(
    "scheme", ["random", "holdout", "leave_one_out", "blocks", "bands", "clusters", "knndm"]
)
def test_every_scheme_holds_out_whole_polygons(polygons, stack, scheme):
    settings = {"blocks": {"size": 500}, "knndm": {"domain": stack}}.get(scheme, {})
    for train, test in getattr(cv, scheme)(**settings).split(polygons):
        assert not set(polygons.polygon.iloc[train]) & set(polygons.polygon.iloc[test])


def test_classes_of_pure_noise_score_as_noise_unless_groups_are_turned_off(polygons):
    def accuracy(scheme):
        held = ml.fit(table=polygons, column="cover", cv=scheme, **FEW).heldout
        return (held.prediction == held.observed).mean()

    assert accuracy(cv.random()) < 0.7 < 0.85 < accuracy(cv.random(keep_groups=False))


def test_the_records_of_a_site_are_held_out_together(plots):
    held = ml.fit(table=plots.assign(farm=np.arange(400) % 25), site="farm", cv=cv.random(), **FEW).heldout
    assert (held.groupby(np.arange(400) % 25).fold.nunique() == 1).all()


def test_split_shows_the_folds_of_the_fit_when_records_have_gaps(survey):
    gappy = survey.assign(a=survey.a.where(np.arange(200) % 7 > 0))
    held = ml.fit(table=gappy, column="zinc", cv=cv.random(), **FEW).heldout
    shown = cv.split(table=gappy, column="zinc", cv=cv.random()).table
    assert_array_equal(shown.fold.dropna(), held.fold)


def cover_map(path, fields, labels):
    codes = np.digitize(fields["a"], [-0.5, 0.5]).astype("uint8") + 1
    write_band(path, codes, colours={1: (0, 0, 255, 255), 2: (0, 128, 0, 255), 3: (200, 0, 0, 255)})
    listed = "".join(f"<Category>{label}</Category>" for label in ["", *labels])
    write_sidecar(path, f"<CategoryNames>{listed}</CategoryNames>")
    return tb.read_map(path)


@pytest.mark.parametrize("ending", ENDINGS)
def test_classes_keep_codes_names_and_colours_from_map_to_map(tmp_path, fields, stack, ending):
    old = cover_map(tmp_path / "cover.tif", fields, ["water", "forest", "urban"])
    tb.save({tmp_path / f"t.{ending}": sample.cells(stack=stack, target=old, n=500)})
    tb.save({tmp_path / "m.model": ml.fit(table=tmp_path / f"t.{ending}", column="cover", **FEW).model})

    new = ml.predict(model=tmp_path / "m.model", predictors=stack).map

    assert (new.read() == old.read()).mean() > 0.97
    assert {code: new.categories[code] for code in (1, 2, 3)} == {c: old.categories[c] for c in (1, 2, 3)}


def test_layers_whose_legends_disagree_are_not_compared_by_code(tmp_path, fields):
    old = cover_map(tmp_path / "old.tif", fields, ["water", "forest", "urban"])
    new = cover_map(tmp_path / "new.tif", fields, ["forest", "urban", "water"])
    with pytest.raises(tb.ToolboxError, match="water"):
        raster.calc(layers={"old": old, "new": new}, expression="old != new")


@pytest.mark.parametrize("seed", range(3))
def test_auto_takes_codes_as_classes_and_asks_about_amounts(seed):
    rng = np.random.default_rng(seed)
    sheet = pd.DataFrame(rng.normal(size=(500, 3)), columns=list("abc"))
    zone = np.digitize(sheet.a, np.linspace(-1.2, 1.2, 6))
    for codes in (np.array([3, 7, 1, 5, 2, 6, 4]), np.array([112, 211, 231, 311, 312, 324, 512])):
        assert len(ml.fit(table=sheet.assign(target=codes[zone]), **FEW).model.classes) == 7
    counts, heights = rng.poisson(np.exp(0.8 + 0.4 * sheet.a)), (20 + 4 * sheet.a).round()
    percentages = (50 + 25 * sheet.a).clip(0, 100) // 10 * 10
    for amounts in (counts, heights, percentages):
        with pytest.raises(tb.ToolboxError, match="Set task to values or classes"):
            ml.fit(table=sheet.assign(target=amounts), **FEW)


def test_a_whole_number_that_no_record_had_is_not_supported(plots):
    model = ml.fit(table=plots, **FEW).model
    seen, unseen = (
        ml.predict(model=model, table=plots[plots.soil == 7].assign(soil=s)).table for s in (7, 8)
    )
    assert (seen.support == 1).all() and (unseen.support > 1).all()


def test_rare_classes_are_judged_by_auc(tmp_path):
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["noise", "other", "real"])
    sheet["target"] = (rng.random(3000) < 1 / (1 + np.exp(4 - 1.2 * sheet.real))) * 1
    settings = {"table": sheet[:1500], "min_samples_leaf": 20, **FEW}

    found = ml.importance(model=ml.fit(**settings).model, table=sheet[1500:]).importance
    tb.save({tmp_path / "i.csv": found})

    assert found.iloc[0].idxmax() == "real" and found.real[0] > 0.15
    assert set(pd.read_csv(tmp_path / "i.csv").score) == {"decrease in AUC"}
    assert "real" in ml.select(cv=cv.random(k=3), **settings).model.names


@pytest.fixture(scope="module")
def wet(fields):
    return (fields["a"] + np.random.default_rng(3).normal(0, 0.5, (SIDE, SIDE)) > 1.4).astype("uint8")


def test_a_masked_sample_speaks_only_for_its_area(fields, stack, wet):
    west = np.broadcast_to(np.arange(SIDE) < 30, wet.shape)
    maps = placed({"wet": wet, "west": west.astype("uint8")})
    drawn = sample.cells(stack=stack, target=maps["wet"], cells=maps["west"], n=900)
    model = ml.fit(table=drawn, column="wet", **FEW).model

    with pytest.raises(tb.ToolboxError, match="drawn from about 33% of this area"):
        ml.area(model=model, predictors=stack)
    area = ml.area(model=model, predictors=stack, cells=maps["west"])
    assert area.expected_area[area["class"] == 1].sum() / 900 == pytest.approx(wet[west].sum(), rel=0.25)


def test_a_rebalanced_model_gives_scores_and_is_judged_at_the_true_prevalence(tmp_path, stack, wet):
    drawn = sample.cells(stack=stack, target=placed({"wet": wet})["wet"], design="balanced", n=600)
    fitted = ml.fit(table=drawn, column="wet", cv=cv.random(), **FEW)

    right = (fitted.heldout.prediction == fitted.heldout.observed).groupby(fitted.heldout.observed).mean()
    pooled = fitted.scores[fitted.scores.fold == "pooled"].accuracy.item()
    assert pooled == pytest.approx(right @ [1 - wet.mean(), wet.mean()])
    for model, word in ((fitted.model, "score"), (ml.calibrate(model=fitted.model), "probability")):
        tb.save({tmp_path / "p.tif": ml.predict(model=model, predictors=stack).probability})
        assert f'"output": "{word}"' in (tmp_path / "p.support.json").read_text(encoding="utf-8")


def test_a_prediction_that_is_mostly_outside_warns_in_python(survey, fields):
    model = ml.fit(table=survey, column="zinc", **FEW).model
    with pytest.warns(tb.ToolboxWarning, match="outside"):
        ml.predict(model=model, predictors=placed({name: f + 20 for name, f in fields.items()})).map.read()
