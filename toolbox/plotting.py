"""`tb.plot`"""

from typing import TYPE_CHECKING

from toolbox.values import Map, Stack, Table
from toolbox.values.charts import chart_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(value: Map | Stack | Table) -> "Figure":
    """The picture of a map or stack, or the chart of a table that a tool made."""
    if isinstance(value, Map | Stack):
        return value.plot()
    from matplotlib import pyplot

    from toolbox.values.chart_drawing import draw

    return draw(chart_of(value), pyplot.figure)
