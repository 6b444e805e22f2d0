import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import toolbox as tb
from toolbox.tools import table


@pytest.fixture
def horizons():
    columns = {
        "site": [7, 7, 8, 9],
        "land": ["NA", "NA", "DE", None],
        "c (%)": [4, 1, np.nan, 2],
        "cm": [10, 30, 5, 5],
    }
    return pd.DataFrame(columns, index=[5, 5, 2, 1])


def test_filter_drops_what_a_gap_leaves_open(horizons):
    assert table.filter(table=horizons, where="`c (%)` < 3").cm.tolist() == [30, 5]
    assert table.filter(table=horizons, where="land not in ['NA']").site.tolist() == [8]
    assert table.filter(table=horizons, where="missing(land) | cm == 10").site.tolist() == [7, 9]


def test_calc_builds_on_earlier_columns_and_leaves_the_input(horizons):
    formulas = {"stock": "`c (%)` * cm", "cm": "stock / 2", "size": "where(stock > 20, 'a & b', 'small')"}

    found = table.calc(table=horizons, columns=formulas)

    assert_array_equal(found.cm, [20, 15, np.nan, 5])
    assert found["size"].fillna("").tolist() == ["a & b", "a & b", "", "small"]
    assert horizons.cm.tolist() == [10, 30, 5, 5]


def test_join_keeps_order_brings_locations_and_reports_misses(horizons):
    sites = gpd.GeoDataFrame(
        {"ID": ["8", "7"], "slope": [3, 4]}, geometry=gpd.points_from_xy([1, 2], [3, 4]), crs=4326
    )

    with pytest.warns(tb.ToolboxWarning, match=r"1 of 4 records have no match \(9\)"):
        found = table.join(table=horizons, other=sites, on={"site": "id"})

    assert_array_equal(found.slope, [4, 4, 3, np.nan])
    assert_array_equal(found.geometry.x, [2, 2, 1, np.nan])
    assert found.crs == sites.crs
    with pytest.raises(tb.ToolboxError, match="several rows for the keys 7"):
        table.join(table=sites, other=horizons, on={"id": "site"})


def test_aggregate_weighs_means_and_never_sums_nothing_to_zero(horizons):
    located = gpd.GeoDataFrame(horizons, geometry=gpd.points_from_xy([0, 2, 5, 6], [0] * 4), crs=32618)

    means = table.aggregate(
        table=located, by="site", columns={"c (%)": "mean", "land": "first"}, weights="cm"
    )
    sums = table.aggregate(table=horizons, by="land", columns={"c (%)": "sum"})

    assert_array_equal(means[["site", "records", "c (%)"]], [[7, 2, 70 / 40], [8, 1, np.nan], [9, 1, 2]])
    assert means.geometry.x.tolist() == [1, 5, 6]
    assert_array_equal(sums["c (%)"], [np.nan, 5, 2])
