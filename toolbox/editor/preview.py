"""What the page shows of any value. Maps are in `map_preview`."""

import json
from typing import Any

from toolbox.registry import kind_holding
from toolbox.spatial.places import Places
from toolbox.values import Folder, Map, Stack, Table
from toolbox.values.charts import chart_of, has_chart
from toolbox.values.places import attribute_names

_PAGE = 50


def describe(value: Any, layer: int) -> dict[str, Any]:
    if isinstance(value, Map | Stack):
        from toolbox.editor import map_preview

        return map_preview.describe(value, min(layer, len(value.layers) - 1))
    if isinstance(value, Folder):
        pages = [name for name in value.files if name.endswith(".html")]
        return (
            {"type": "page", "html": value[pages[0]]}
            if pages
            else {"type": "text", "text": repr(value), "charts": []}
        )
    if hasattr(value, "columns"):
        return {"type": "table", "records": len(value), "page": _PAGE, "charts": list(charted_tables(value))}
    return {"type": "text", "text": repr(value), "charts": list(charted_tables(value))}


def charted_tables(value: Any) -> dict[str, Table]:
    kind = kind_holding(value)
    return kind.charts(value) if kind and kind.charts else {"chart": value} if has_chart(value) else {}


def chart(table: Table) -> bytes:
    from toolbox.values.chart_drawing import draw
    from toolbox.values.picture import png

    return png(draw(chart_of(table)))


def rows(table: Table, start: int, sort: str | None, descending: bool) -> dict[str, Any]:
    shown = table[attribute_names(table)].reset_index(drop=True)
    order = shown.index
    if sort in shown.columns:
        column = shown[sort]
        column = column.astype("str") if column.dtype.name in ("object", "category") else column
        order = column.sort_values(ascending=not descending, kind="stable").index
    order = order[start : start + _PAGE]
    page = shown.iloc[order]
    if places := Places.of(table.iloc[order]):
        page = page.assign(**{"(x)": places.xy[0], "(y)": places.xy[1]})
    content = json.loads(
        page.to_json(orient="split", double_precision=15, date_format="iso", default_handler=str)
    )
    return {"columns": content["columns"], "index": content["index"], "rows": content["data"]}
