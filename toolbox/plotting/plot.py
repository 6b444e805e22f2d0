"""`tb.plot`"""

from typing import TYPE_CHECKING, Any

from toolbox.registry import find_kind_holding
from toolbox.values import Map, Stack
from toolbox.values.pictures import draw_thumbnail, draw_value
from toolbox.values.raster.maps import Raster
from toolbox.values.table.charts import chart_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(value: Any) -> "Figure":
    """The picture of a map or stack, or the chart of a model, or of a table that a tool made."""
    if isinstance(value, Map | Stack):
        return value.plot()
    from matplotlib import pyplot

    from toolbox.plotting.charts import draw

    if (kind := find_kind_holding(value)) and kind.charts:
        value = next(iter(kind.charts(value).values()))
    return draw(chart_of(value), pyplot.figure)


@draw_value.register
def _draw_raster(raster: Raster) -> Any:
    from matplotlib import pyplot

    from toolbox.plotting.maps import draw_picture

    return draw_picture(raster, pyplot.figure).get()


@draw_thumbnail.register
def _draw_raster_thumbnail(raster: Raster) -> bytes:
    from toolbox.plotting.maps import draw_overview, to_png

    return to_png(draw_overview(raster), fineness=0.5)
