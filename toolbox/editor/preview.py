"""What the page shows of any value. Maps are in `maps`, and the rows of a table in `rows`."""

from typing import Any

from toolbox.editor.rows import PAGE
from toolbox.plotting.figures import MapFigure
from toolbox.registry import find_kind_holding
from toolbox.values import Folder, Table
from toolbox.values.table.charts import chart_of, has_chart
from toolbox.values.table.geometry import has_geometry


def describe(value: Any) -> dict[str, Any]:
    if isinstance(value, Folder):
        pages = [name for name in value.files if name.endswith(".html")]
        return (
            {"type": "page", "html": value[pages[0]]}
            if pages
            else {"type": "text", "text": repr(value), "charts": []}
        )
    if isinstance(value, MapFigure):
        return {"type": "figure"}
    if hasattr(value, "columns"):
        return {
            "type": "table",
            "records": len(value),
            "page": PAGE,
            "isLocated": has_geometry(value),
            "charts": list(find_charted_tables(value)),
        }
    return {"type": "text", "text": repr(value), "charts": list(find_charted_tables(value))}


def find_charted_tables(value: Any) -> dict[str, Table]:
    kind = find_kind_holding(value)
    return kind.charts(value) if kind and kind.charts else {"chart": value} if has_chart(value) else {}


def render_chart(value: Any, name: str, is_large: bool) -> bytes:
    from toolbox.plotting.charts import draw
    from toolbox.plotting.files import to_png

    fineness = 2.5 if is_large else 1
    if isinstance(value, MapFigure):
        return value.make_preview(fineness)
    return to_png(draw(chart_of(find_charted_tables(value).get(name))), fineness)
