import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from helpers import filled, landscape, plots_of, write_raster
from numpy.testing import assert_allclose, assert_array_equal

import toolbox as tb
from toolbox.tools import cv, ml, report

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")

NAME = '<script>alert("x")</script> *[a](b)|'


def tags(path):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(path.read_text(encoding="utf-8"))
    return found


@pytest.mark.parametrize("task", ["values", "many"])
def test_the_files_agree_with_the_tools_and_names_stay_text(tmp_path, layers, task):
    plots = plots_of(layers, task).assign(**{NAME: lambda t: t.height * 2}, farm=np.arange(400) % 8)
    layers[NAME] = layers["height"] * 2
    layers["rain"][:10, :20] += 9
    layers["soil"][-3:] = np.nan
    drivers = write_raster(tmp_path / "x.tif", layers)
    fitted = ml.fit(table=plots, site="farm", cv=cv.groups(column="farm"), n_estimators=5)
    new = plots_of(landscape(1, decimals=3), task).assign(**{NAME: lambda t: t.height * 2})
    folder = tmp_path / "report"

    tb.save({folder: report.applicability(model=fitted.model, predictors=drivers, table=new, max_rows=1000)})

    verdict = ml.aoa(model=fitted.model, predictors=drivers)
    states = verdict.support.read().filled()
    assert_array_equal(tb.read_map(folder / "domain_of_applicability.tif").read().filled(), states)
    content = json.loads((folder / "applicability_threshold.json").read_text(encoding="utf-8"))
    assert (content["threshold"], content["weights"]) == (verdict.rule.threshold, verdict.rule.weights)
    assert (content["correlated_groups"], content["nearest_analogue_step"]) == ([["height", NAME]], 2)
    rows = pd.read_csv(folder / "nearest_analogue.csv")
    assert len(rows) == (states[::2, ::2] != 255).sum()
    assert_allclose(rows.di, filled(verdict.di).ravel()[rows.unit].clip(content["di_floor"]))
    assert_array_equal(rows.analogue_site, filled(verdict.analogue).ravel()[rows.unit] % 8)
    assert rows.reasons[0].startswith("above_training_max")

    text = (folder / "DOMAIN_OF_APPLICABILITY.md").read_text(encoding="utf-8")
    outside = f"{(states == 3).sum() / (states != 255).sum():.1%} is outside"
    for words in (
        outside,
        "lie in the north-west",
        "one of every 2 rows",
        "not a probability",
        "independent",
    ):
        assert words in text
    assert not re.search(r"(?<!\\)(<script|\[a\])", text)
    page = tags(folder / "report.html")
    assert "script" not in dict(page)
    assert all(a["src"].startswith("data:") and len(a["alt"]) > 20 for tag, a in page if tag == "img")
    assert all(a["href"].startswith("#") for _, a in page if "href" in a)


@pytest.mark.parametrize("gap", [slice(0), slice(None)])
def test_a_report_needs_neither_folds_nor_a_crs_nor_data(model, layers, gap):
    layers["rain"][gap] = np.nan
    made = report.applicability(model=model, predictors=layers)
    assert "Nothing is known of the accuracy" in made["DOMAIN_OF_APPLICABILITY.md"]
    assert len(made["nearest_analogue.csv"]) == np.isfinite(layers["rain"]).sum()


def summary_and_rest(made):
    return made["DOMAIN_OF_APPLICABILITY.md"].split("## States")


def test_the_summary_leads_with_the_independent_result_and_says_when_folds_flatter(clustered):
    stack, records = clustered
    model = ml.fit(table=records[:200], column="y", cv=cv.random(), n_estimators=10).model

    summary, rest = summary_and_rest(report.applicability(model=model, predictors=stack, table=records[200:]))
    alone, advice = summary_and_rest(report.applicability(model=model, predictors=stack))

    assert summary.index("On independent records") < summary.index("Under cross") < summary.index("supported")
    assert summary.count("The folds flatter") == 2 and "quote the accuracy on the independent" in rest
    assert alone.count("The folds flatter") == 1 and "quote no accuracy" in advice
    assert "The map played no part" in rest


def test_the_report_gives_one_w_and_says_when_the_map_shaped_the_folds(clustered):
    stack, records = clustered
    noise = records.assign(y=np.random.default_rng(0).normal(size=len(records)))
    model = ml.fit(table=noise, column="y", cv=cv.knndm(domain=stack), n_estimators=10).model

    summary, rest = summary_and_rest(report.applicability(model=model, predictors=stack))

    assert "flatter" not in summary and "DI is no guide to error" in summary
    assert rest.count("W = ") == 1 and "The map shaped those folds" in rest


def test_training_records_are_no_independent_test(model, plots, layers):
    with pytest.raises(tb.ToolboxError, match="pass for an independent test"):
        report.applicability(model=model, predictors=layers, table=plots)
