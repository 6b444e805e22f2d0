"""The example land-cover, and its report with an assessment."""

import re

import pytest

import toolbox as tb
from toolbox import gallery
from toolbox.tools import ml, report

pytestmark = pytest.mark.filterwarnings("ignore::toolbox.ToolboxWarning")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("land-cover")
    tb.run(gallery.write("land-cover", folder))
    return folder / "results"


def test_the_intervals_of_the_example_hold_the_true_areas(results):
    areas, truth = (tb.read_table(results / f"{name}.csv") for name in ("areas", "true_areas"))
    assert truth.filter(like="truth_").iloc[0].reset_index(drop=True).between(areas.lower, areas.upper).all()


def test_the_report_opens_with_the_assessment_and_gives_its_areas(results):
    text = (results / "report/DOMAIN_OF_APPLICABILITY.md").read_text(encoding="utf-8")
    overall, forest = (
        tb.read_table(results / "accuracy.csv").iloc[0],
        tb.read_table(results / "areas.csv").iloc[2],
    )

    first = text.split("## Summary")[1].strip().splitlines()[0]
    assert (
        f"{overall.estimate:.3f} (95% confidence interval {overall.lower:.3f} to {overall.upper:.3f})"
        in first
    )
    assert f"| forest | {forest.mapped_area / 1e4:,.0f} | {forest.area / 1e4:,.0f} |" in text
    assert "quote the accuracy on the reference sample" in text and "## Error matrix" in text


def test_wide_tables_are_split_and_lose_no_column(results):
    page = (results / "report/report.html").read_text(encoding="utf-8")
    headings = [re.findall(r"<th[^>]*>(.*?)</th>", table) for table in page.split("<table>")[1:]]
    assert max(map(len, headings)) <= 10
    shown = {name for own in headings if own[0] == "fold" for name in own}
    assert {"accuracy", "f1", "kappa", "auc", "brier", "precision top 10", "n", "missing"} <= shown


def test_another_table_is_no_assessment(results):
    bands = tb.read_stack(results.parent / "bands.tif")
    model = ml.fit(predictors=bands, target=results.parent / "truth.tif", sample=50, n_estimators=2).model
    with pytest.raises(tb.ToolboxError, match="must be the output areas of ml.assess"):
        report.applicability(model=model, predictors=bands, areas=results / "accuracy.csv")
