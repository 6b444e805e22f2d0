"""How often observed values lie between the quantiles that were predicted for them."""

from toolbox.array_types import Floats
from toolbox.tools.methods.uncertainty.quantile_scores import RANGES, measure_range
from toolbox.values import Table
from toolbox.values.table.chart_columns import require_numbers, sort_along
from toolbox.values.table.charts import Panel, Series, declare_chart


def tabulate_coverage(observed: Floats, quantiles: Floats, weights: Floats | None) -> Table:
    import pandas as pd

    return pd.DataFrame(
        {"expected": share, **measure_range(observed, quantiles, share, weights)} for share in RANGES
    )


@declare_chart("ml.coverage")
def chart_coverage(table: Table) -> list[Panel]:
    table, expected = sort_along(table, "expected")
    return [
        Panel(
            style="dots",
            series=[Series(x=expected, y=require_numbers(table, "coverage").tolist())],
            x_label="share expected between two quantiles",
            y_label="share observed",
            diagonal=[0, 1],
        )
    ]
