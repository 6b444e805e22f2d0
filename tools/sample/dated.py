"""For `sample.points`: the layers of each record's own date."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from toolbox.array_types import Ints
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.spatial.cell_picking import read_values_at
from toolbox.spatial.step_picking import read_steps_at
from toolbox.values import Cells, Map, Stack
from toolbox.values.raster.description import find_common_facts
from toolbox.values.raster.series import Dates, Series, note_single_steps, require_series
from toolbox.values.raster.times import ISO, as_iso, make_moment, split_time


class _RecordDates(NamedTuple):
    rows: Ints
    """The records that have a date."""
    dates: Dates
    precision: str
    """The year, the month or the day: what the coarsest of them tells."""


class DatedValues(NamedTuple):
    layers: list[Map]
    """A layer that describes each variable, and has its name."""
    values: list[Cells]
    is_matched: Any
    """Which records have a step of every variable."""
    static: list[Map]
    steps: list[tuple[Series, Ints]]
    """Each variable, with each record's step of it."""

    def group_by_layers(self, rows: Ints) -> Iterator[tuple[list[Map], Ints]]:
        """Divide matched records into those that read the same layers."""
        import pandas as pd

        chosen = np.transpose([steps[rows] for _, steps in self.steps])
        for own in pd.DataFrame(chosen).groupby(list(range(len(self.steps)))).indices.values():
            dated = [series.layers[at] for (series, _), at in zip(self.steps, chosen[own[0]], strict=True)]
            yield [*self.static, *dated], rows[own]


def read_dated(
    stack: Stack, cells: Ints, column: Any, tolerance: float | None, allow_outside: bool
) -> DatedValues:
    parts = require_series(stack.layers, "the setting time")
    note_single_steps(parts)
    with locate_errors(f'column "{column.name}"'):
        records = _read_dates(column)
    if undated := len(column) - len(records.rows):
        feedback.warn(f"No date, and so only static layers, for {names.format_count(undated, 'record')}.")
    series = {name: part for name, part in parts.items() if isinstance(part, Series)}
    static = {name: part for name, part in parts.items() if isinstance(part, Map)}
    steps = {name: _match(each, records, cells, tolerance, allow_outside) for name, each in series.items()}
    _note_matching(list(series.values()), tolerance)
    layers = static | {name: _describe_variable(each) for name, each in series.items()}
    values = dict(zip(static, read_values_at(list(static.values()), cells), strict=True)) if static else {}
    values |= {name: read_steps_at(each.layers, steps[name], cells) for name, each in series.items()}
    return DatedValues(
        [replace(layers[name], name=name) for name in parts],
        [values[name] for name in parts],
        np.all([found >= 0 for found in steps.values()], axis=0),
        list(static.values()),
        [(each, steps[name]) for name, each in series.items()],
    )


def _describe_variable(series: Series) -> Map:
    with locate_errors(f'variable "{series.name}"'):
        return replace(series.layers[0], **{"holds": None} | find_common_facts(series.layers))


def _note_matching(series: list[Series], tolerance: float | None) -> None:
    by_rule: dict[str, list[str]] = {}
    for each in series:
        by_rule.setdefault(each.describe_matching(tolerance), []).append(each.name)
    for rule, variables in by_rule.items():
        feedback.note(f"Of {names.format_list(variables)}, each date gets {rule}.")


def _match(
    series: Series, records: _RecordDates, cells: Ints, tolerance: float | None, allow_outside: bool
) -> Ints:
    series.refuse_repeats()
    _check_precision(series, records)
    found, is_placed = series.match(records.dates, tolerance), cells[records.rows] >= 0
    outside = np.flatnonzero(found.is_outside & is_placed)
    if len(outside) and (not allow_outside or len(outside) == is_placed.sum()):
        day = "-".join(f"{part:02}" for part in records.dates.days[records.dates.day[outside[0]]])
        remedy = "" if len(outside) == is_placed.sum() else ", or set allow_outside to leave them empty"
        raise ToolboxError(
            f"{len(outside):,} of {names.format_count(len(cells), 'record')} "
            f"{'has a date' if len(outside) == 1 else 'have dates'} outside the layers' range, such as "
            f"{day}: {series.describe_range()}. Add layers for those dates{remedy}.",
            about="time",
        )
    if missed := int(((found.steps < 0) & is_placed).sum()):
        feedback.warn(
            f'No value of "{series.name}" for {names.format_count(missed, "record")}, as no step is near '
            "enough to the date. The setting tolerance lets steps reach further."
        )
    steps = np.full(len(cells), -1)
    steps[records.rows] = found.steps
    return steps


def _check_precision(series: Series, records: _RecordDates) -> None:
    if series.is_finer_than(records.precision) and records.precision != "day":
        raise ToolboxError(
            f'some dates give only the {records.precision}, and "{series.name}" has several steps in one. '
            f"Give whole dates, or group the layers with stack.reduce and by: {records.precision}.",
            about="time",
        )
    if series.is_within_days and not records.dates.second.any():
        feedback.warn(
            f'The dates have no time of day, so they get the step of "{series.name}" at midnight. For the '
            "whole day, group the layers with stack.reduce and by: day."
        )


def _read_dates(column: Any) -> _RecordDates:
    import pandas as pd

    codes, distinct = pd.factorize(column)
    if distinct.dtype.kind == "M":
        distinct = distinct.tz_convert(None) if distinct.tz else distinct
        fields = (
            distinct.year,
            distinct.month,
            distinct.day,
            distinct.hour,
            distinct.minute,
            distinct.second,
        )
        parts, length = np.transpose(fields), 3
    else:
        split = [_split_date(value) for value in distinct]
        codes = np.append([at if each else -1 for at, each in enumerate(split)], -1).astype(int)[codes]
        # A year or a month is looked up by its middle.
        parts = np.array([(*each, *(1970, 7, 15, 0, 0, 0)[len(each) :]) for each in split])
        length = min((len(each) for each in split if each), default=3)
    if not len(rows := np.flatnonzero(codes >= 0)):
        raise ToolboxError("it holds no date. Choose another column.", about="time")
    days, day = np.unique(parts[:, :3] @ [10_000, 100, 1], return_inverse=True)
    listed = [(number // 10_000, number // 100 % 100, number % 100) for number in days.tolist()]
    dates = Dates(listed, day[codes[rows]], (parts[:, 3:] @ [3600, 60, 1])[codes[rows]])
    return _RecordDates(rows, dates, ("year", "month", "day")[min(length, 3) - 1])


def _split_date(value: Any) -> tuple[int, ...]:
    """Give no parts for an empty cell. A whole number of four digits is a year."""
    is_whole = isinstance(value, float | np.number) and float(value).is_integer()
    text = as_iso(int(value) if is_whole else value)
    if text == "":
        return ()
    if not ISO.fullmatch(text):
        raise ToolboxError(
            f'"{text}" is no ISO date. Write dates as 2012-06-30, or read the column as dates.', about="time"
        )
    parts = split_time(text)
    make_moment(parts, "360_day" if parts[1:3] in ((2, 29), (2, 30)) else None)  # It refuses a 31 June.
    return parts
