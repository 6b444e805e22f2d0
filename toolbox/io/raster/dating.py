"""The reader option dates, which gives times to layers whose files hold none."""

import re
from dataclasses import replace
from typing import Literal

from toolbox.base import names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.values import Map
from toolbox.values.raster.series import NAMELESS
from toolbox.values.raster.times import describe_period, split_time

_IN_NAME = re.compile(
    r"(?<!\d)(?P<year>(?:18|19|20|21)\d\d)"
    r"(?:(?P<gap>[-_.]?)(?P<month>\d\d)(?:(?P=gap)(?P<day>\d\d)(?:T(?P<hour>\d\d):?(?P<minute>\d\d)(?::?\d\d)?)?)?)?"
    r"(?!\d)"
)
_SEPARATORS = "_-. "


def declare_dates(layers: list[Map], dates: Literal["names"] | list[str]) -> list[Map]:
    if isinstance(dates, str):
        dated = [_date_by_name(layer) for layer in layers]
        if not any(layer.time for layer in dated):
            raise ToolboxError(
                f"no layer has a date such as 2012-06-30, 20120630, 2012_06 or 2012 in its name: "
                f"{names.format_list(layer.name for layer in layers)}. Give the option dates as a list.",
                about="dates",
            )
        return dated
    if len(dates) != len(layers):
        raise ToolboxError(
            f"the option dates lists {len(dates):,} for {names.format_count(len(layers), 'layer')} "
            f"({names.format_list(layer.name for layer in layers)}). Give one for each.",
            about="dates",
        )
    stems = {re.split(r"[-_. \d]+$|[-_. ][^-_. ]*$", layer.name)[0] for layer in layers}
    variable = (len(stems) == 1 and stems.pop()) or NAMELESS  # ndvi_jan and ndvi_feb are steps of ndvi.
    return [
        replace(layer, **describe_period(split_time(date), None), variable=layer.variable or variable)
        for layer, date in zip(layers, dates, strict=True)
    ]


def _date_by_name(layer: Map) -> Map:
    """What is left of the name is the variable. A layer without a date in its name stays as it is."""
    if layer.time or not (found := list(_IN_NAME.finditer(layer.name))):
        return layer
    with locate_errors(f'layer "{layer.name}"'):
        if len(found) > 1:
            raise ToolboxError(
                "its name holds several dates. Give the option dates as a list.", about="dates"
            )
        parts = [int(part) for part in found[0].group("year", "month", "day", "hour", "minute") if part]
        around = layer.name[: found[0].start()], layer.name[found[0].end() :]
        variable = "_".join(filter(None, (text.strip(_SEPARATORS) for text in around))) or NAMELESS
        return replace(layer, **describe_period(parts, None), variable=variable)
