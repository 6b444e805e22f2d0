"""The reader options that choose variables, times and places along other dimensions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Captions
from toolbox.registry.hints import LABELS, TIMES
from toolbox.values import Map
from toolbox.values.raster.series import Dates, Series, require_series
from toolbox.values.raster.times import ISO, as_iso, count_seconds, find_period, make_moment, split_time


def _as_date(given: Any) -> Any:
    """YAML reads a year as a number, and Python has several types of dates."""
    return as_iso(given) if type(given) in (int, str, np.datetime64) or hasattr(given, "isoformat") else given


def _require_iso(given: str) -> str:
    if not ISO.fullmatch(given):
        raise ValueError("it should be a date such as 2012, 2012-06, 2012-06-30 or 2012-06-30T12:00")
    return given


def _as_range(given: Any) -> Any:
    if isinstance(given, slice):
        return [given.start, given.stop]
    if isinstance(given, str) and given.count("/") == 1:
        return [None if end.strip() in ("", "..") else end for end in given.split("/")]
    return given


Date = Annotated[str, BeforeValidator(_as_date), AfterValidator(_require_iso), TIMES]
_Range = Annotated[list[Date | None], Field(min_length=2, max_length=2), Captions("from", "to")]
Time = Annotated[Date | _Range | None, BeforeValidator(_as_range)]
_Label = Annotated[
    int | float | str, BeforeValidator(lambda given: as_iso(given) if hasattr(given, "year") else given)
]
Labels = Annotated[_Label | Annotated[list[_Label], Field(min_length=1)], LABELS]


@dataclass
class Contents:
    """What the sources of one reading have to choose from. A choice need not suit each of several files."""

    variables: dict[str, None] = field(default_factory=dict)
    dimensions: dict[str, dict[Any, None]] = field(default_factory=dict)
    """The labels along each dimension that is neither space nor time."""
    times: list[str] = field(default_factory=list)

    def admit(self, variable: str, wanted: Sequence[str] | None) -> bool:
        """Record a variable, and tell whether it is to be read."""
        self.variables[variable] = None
        return wanted is None or names.simplify_name(variable) in map(names.simplify_name, wanted)

    def choose_along(
        self, dimension: str, labels: Sequence[Any], select: Mapping[str, Any] | None
    ) -> list[int]:
        """Record a dimension, and give the positions along it that are to be read."""
        self.dimensions.setdefault(dimension, {}).update(dict.fromkeys(labels))
        if not select or (key := names.match(dimension, select)) is None:
            return list(range(len(labels)))
        found = (
            at for one in _as_list(select[key]) for at, label in enumerate(labels) if _is_same(label, one)
        )
        return list(dict.fromkeys(found))

    def check(self, variables: Sequence[str] | None, select: Mapping[str, Any] | None) -> None:
        """Refuse a choice that no source had."""
        if variables and not self.variables:
            raise ToolboxError(
                "it has bands and no variables, so the option variable does not apply. Choose a layer with "
                "the option band, or with stack.select.",
                about="variable",
            )
        for variable in variables or ():
            if names.match(variable, self.variables) is None:
                raise ToolboxError(
                    names.describe_unknown(variable, self.variables, "variable"), about="variable"
                )
        for given, wanted in (select or {}).items():
            if (dimension := names.match(given, self.dimensions)) is None:
                hint = " For a date, use the option time." if "time" in given.lower() else ""
                unknown = names.describe_unknown(given, self.dimensions, "dimension to select from named")
                raise ToolboxError(unknown + hint, about="select")
            labels = self.dimensions[dimension]
            for one in _as_list(wanted):
                if not any(_is_same(label, one) for label in labels):
                    raise ToolboxError(
                        f"there is no {dimension} {one}. Choose from: {names.format_list(labels, 30)}.",
                        about="select",
                    )


def _as_list(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def _is_same(label: Any, given: Any) -> bool:
    """A depth of 0.1 may be stored in single precision, and a form gives numbers as text."""
    try:
        return math.isclose(label, float(given), rel_tol=1e-6 if isinstance(label, float) else 0)
    except (TypeError, ValueError):
        return names.simplify_name(str(label)) == names.simplify_name(str(given))


def choose_times(layers: list[Map], time: str | list[str | None]) -> list[Map]:
    """Keep the static layers, and the steps in a period. A variable's only step is named after it."""
    chosen: dict[Map, str] = {}
    for name, part in require_series(layers, "the option time").items():
        steps = _choose_steps(part, time) if isinstance(part, Series) else [part]
        chosen |= {step: name if len(steps) == 1 else step.name for step in steps}
    return [
        layer if layer.name == chosen[layer] else replace(layer, name=chosen[layer])
        for layer in layers
        if layer in chosen
    ]


def _choose_steps(series: Series, time: str | list[str | None]) -> list[Map]:
    first, last = (time, time) if isinstance(time, str) else time
    shown = time if isinstance(time, str) else f"{first or 'the start'} to {last or 'the end'}"
    start = _find_period(first, series)[0] if first else series.periods[0][0]
    end = _find_period(last, series)[1] if last else series.periods[-1][1]
    if first and last and start >= end:
        raise ToolboxError(f"the time {shown} ends before it starts. Swap its ends.", about="time")
    if steps := [layer for layer, at in zip(series.layers, series.times, strict=True) if start <= at < end]:
        low, high = count_seconds([start, end])
        if max(series.extents[0][0] - low, high - series.extents[1][-1]) >= max(series.spacing, 1):
            feedback.warn(f"The layers cover only a part of the time {shown}: {series.describe_range()}.")
        return steps
    # A day of monthly steps, for example, has no step of its own but lies in one.
    found = series.match(Dates.of([start + (end - start) // 2]))
    if (at := found.steps[0]) >= 0:
        feedback.note(f'For the time {shown}, "{series.name}" gives its step of {series.layers[at].time}.')
        return [series.layers[at]]
    if found.is_outside[0] or start >= end:
        problem = f"the time {shown} is outside the layers' range: {series.describe_range()}"
    else:
        after = next(at for at, moment in enumerate(series.times) if moment >= start)
        problem = (
            f'"{series.name}" has no step in the time {shown}. The nearest are '
            f"{series.layers[after - 1].time} and {series.layers[after].time}"
        )
    raise ToolboxError(f"{problem}. Choose another time.", about="time")


def _find_period(text: str, series: Series) -> tuple[Any, Any]:
    """A day such as 31 December, which a model's calendar lacks, means the last day of its month."""
    parts = list(split_time(text))
    if series.calendar and len(parts) > 2 and parts[2] <= 31:
        parts[2] = min(parts[2], make_moment(parts[:2], series.calendar).daysinmonth)
    return find_period(parts, series.calendar)
