"""`tb.plot`"""

from typing import TYPE_CHECKING, Any

import numpy as np

from toolbox.errors import ToolboxError
from toolbox.plotting.figures import MapFigure
from toolbox.registry import find_kind_holding
from toolbox.values import Map, Stack
from toolbox.values.pictures import draw_thumbnail, draw_value
from toolbox.values.raster.maps import Raster
from toolbox.values.table.charts import chart_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(value: Any, ax: Any = None) -> "Figure":
    """Draw a map, a stack or a figure, or the chart of a model or of a table that a tool made.

    With `ax` it draws on those axes of matplotlib. Several layers or panels need a list of axes.
    """
    if isinstance(value, Map | Stack):
        return value.plot(ax)
    if isinstance(value, MapFigure):
        if ax is not None:
            raise ToolboxError("a figure fills a page of its own. Give ax with the map itself.")
        return value.plot()
    from matplotlib import pyplot

    from toolbox.plotting.charts import draw, draw_on

    if (kind := find_kind_holding(value)) and kind.charts:
        value = next(iter(kind.charts(value).values()))
    if ax is None:
        return draw(chart_of(value), pyplot.figure)
    draw_on(chart_of(value), each := _list_axes(ax))
    return each[0].get_figure(root=True)


def _list_axes(ax: Any) -> list[Any]:
    from matplotlib.axes import Axes

    each = list(np.ravel(ax))
    if not each or not all(isinstance(axes, Axes) for axes in each):
        raise ToolboxError("ax must be axes of matplotlib, as from pyplot.subplots(), or a list of them.")
    return each


@draw_value.register
def _draw_raster(raster: Raster, ax: Any) -> Any:
    from toolbox.plotting.maps import draw_on, draw_picture

    if ax is None:
        return draw_picture(raster).get().plot()
    draw_on(raster, each := _list_axes(ax))
    return each[0].get_figure(root=True)


@draw_thumbnail.register
def _draw_raster_thumbnail(raster: Raster) -> bytes:
    from toolbox.plotting.maps import draw_overview

    return draw_overview(raster)
