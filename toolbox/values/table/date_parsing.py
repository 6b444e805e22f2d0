"""Reads text as dates. It never guesses which number is the day."""

import re
from contextlib import suppress
from datetime import timezone
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.values.table.date_patterns import MONTHS, NO_DATE, DateOrder

_BEFORE_CLOCK = r"^([^:]*?)(?:t|,? +)(\d\d?:)"
_ZONE = r"(z|utc|[-+][\d:]+)$"
_FORMATS: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%Y %m %d", "%y %m %d"),
}  # fmt: skip
_CLOCKS = "%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S%p", "%I:%M%p"
_DAY_OF_CLOCKS = pd.Timestamp("1900-01-01")  # A format without a date gives this one.
_USUAL_GAPS = pa.array([*NO_DATE, *map(str.upper, NO_DATE)], pa.large_string())


class OpenOrder(ToolboxError):
    """The text fits several orders of day, month and year."""


class Parsed(NamedTuple):
    dates: pd.Series
    order: DateOrder | None = None
    """The order of text such as 31/01/2012. It is None where a month's name or a leading year shows it."""


def parse_dates(column: pd.Series, order: DateOrder | None = None) -> Parsed:
    """Read a column of text. `order` is taken if the cells fit several."""
    cells = pa.chunked_array(pa.array(column.astype("str"), pa.large_string())).combine_chunks()
    subject = "a column" if column.name is None else f'the column "{column.name}"'
    if (iso := _read_iso(cells)) is not None:
        return Parsed(pd.Series(iso.array, column.index, name=column.name))
    texts = pc.utf8_trim_whitespace(cells).to_pandas().dropna()
    lower = texts.str.lower()
    is_given = ~lower.isin(NO_DATE)
    texts, (day, clock) = texts[is_given], _split_off_clocks(lower[is_given])
    days, order = _read_days(day, texts, subject, order)
    dates = _add_clocks(days, clock, texts, subject).reindex(range(len(column)))
    return Parsed(pd.Series(dates.array, column.index, name=column.name), order)


def _split_off_clocks(texts: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Give the day and the time of day apart. Few of either are distinct, and only those are parsed."""
    cells, mark = pa.array(texts, pa.large_string()), " "
    if not re.fullmatch(
        r"[^\s:]+( \d\d?:.*)?", "".join(texts[:1])
    ):  # The pattern is slow, and seldom needed.
        cells, mark = pc.replace_substring_regex(cells, _BEFORE_CLOCK, r"\1|\2"), "|"
    halves = pc.list_slice(pc.split_pattern(cells, mark, max_splits=1), 0, 2, return_fixed_size_list=True)
    day, clock = (
        pc.list_element(halves, at).fill_null("").to_pandas().set_axis(texts.index) for at in (0, 1)
    )
    return day, clock


def _read_iso(cells: Any) -> pd.Series | None:
    """Read ISO dates that have one time zone or none. Arrow does that several times as fast as the rest."""
    cells = pc.if_else(pc.is_in(cells, _USUAL_GAPS), None, cells)
    first = "".join(cells.drop_null()[:1].to_pylist())
    zone = re.search(r"(?<=:\d\d)(?:\.\d+)?(Z|[-+]\d\d:?\d\d)$", first)
    if zone and not pc.all(pc.ends_with(cells, zone[1])).as_py():
        return None
    for unit in ("us", "ns"):
        with suppress(pa.ArrowInvalid):
            moments = pa.timestamp(unit, zone and "UTC")
            cells[:100].cast(moments)  # A failing cast is slow, so it should fail early.
            dates: pd.Series = cells.cast(moments).to_pandas()
            return dates.dt.tz_convert(pd.Timestamp(first).tz) if zone else dates
    return None


def _read_days(
    day: pd.Series, texts: pd.Series, subject: str, given: DateOrder | None
) -> tuple[pd.Series, DateOrder | None]:
    """Find the days in the only order that all cells fit, or else in the given one."""
    positions, distinct = day.factorize()
    fields = [re.findall(r"\d+|[^-/., \d]+", text) for text in distinct]
    readings = {order: _read_in_order(fields, order) for order in _FORMATS}
    fitting = [order for order, days in readings.items() if days.notna().all()]
    if not fitting:
        best = min(readings, key=lambda order: (order != given, readings[order].isna().sum()))
        raise _make_stray_error(texts[readings[best].isna().to_numpy()[positions]], subject)
    order = given if given in fitting else fitting[0]
    differs = sum((readings[other] != readings[order]).to_numpy() for other in fitting)[positions] > 0  # type: ignore[index]
    if given not in fitting and differs.any():
        doubt = (
            "year could come first or last" if "ymd" in fitting else "day and month could be either way round"
        )
        raise OpenOrder(
            f'{subject} holds dates such as "{texts[differs].iloc[0]}", whose {doubt}. Read the table with '
            f"the option date_order: {' or '.join(fitting)}. If they are no dates, list the column under the "
            "option text.",
            about="date_order",
        )
    days = readings[order]
    if not all(re.search(r"\d{4}", text) for text in distinct):
        feedback.note(f"The years of {subject} are read as {days.min().year} to {days.max().year}.")
    shows_itself = all(len(own[0]) == 4 or not "".join(own).isdigit() for own in fields)
    is_known = not shows_itself and (len(fitting) == 1 or given in fitting)
    return pd.Series(days.array[positions], day.index), order if is_known else None


def _read_in_order(fields: list[list[str]], order: DateOrder) -> pd.Series:
    """A month's name must stand where the order has the month, and then a short year comes last."""

    def spell(own: list[str]) -> str:
        named = [at for at, field in enumerate(own) if field in MONTHS]
        if named and (named != [order.index("m")] or (order == "ymd" and len(own[0]) < 4)):
            return ""
        return " ".join(str(MONTHS.get(field, field)) for field in own) if len(own) == 3 else ""

    return _read_in_formats(pd.Series(map(spell, fields), dtype="str"), _FORMATS[order])


def _read_in_formats(texts: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    """Read each cell in the first format that fits it. It is missing if none does."""
    found = pd.Series(pd.NaT, texts.index, "datetime64[us]")
    for format in formats:
        open_ = found.isna()
        found[open_] = pd.to_datetime(texts[open_], format=format, errors="coerce").dt.as_unit("us")
    return found


def _add_clocks(days: pd.Series, clock: pd.Series, texts: pd.Series, subject: str) -> pd.Series:
    """Add the time of day and its zone. Loggers write the end of a day as 24:00."""
    positions, distinct = clock.factorize()
    plain = pd.Series(distinct, dtype="str").str.replace(" ", "")
    zones = plain.str.extract(_ZONE)[0].fillna("")
    plain = plain.str.replace(_ZONE, "", regex=True).replace("", "0:00")
    is_end = plain.str.fullmatch("24:[0:.]+")
    found = _read_in_formats(plain.mask(is_end, "0:00"), _CLOCKS)
    if found.hasnans:
        raise _make_stray_error(texts[found.isna().to_numpy()[positions]], subject)
    since_midnight = (found - _DAY_OF_CLOCKS).to_numpy() + is_end.to_numpy().astype("m8[D]")
    moments = days + since_midnight[positions]
    return moments if (zones == "").all() else _add_zones(moments, zones.iloc[positions], texts, subject)


def _add_zones(moments: pd.Series, zone: pd.Series, texts: pd.Series, subject: str) -> pd.Series:
    """A column has one time zone, so times with several offsets are brought to UTC."""
    if (is_bare := (zone == "").to_numpy()).any():
        raise ToolboxError(
            f'{subject} holds "{texts[~is_bare].iloc[0]}" with a time zone, but "{texts[is_bare].iloc[0]}" '
            "without one. Give all of them a zone, or none."
        )
    positions, distinct = zone.replace(["z", "utc"], "+00").factorize()
    midnights = pd.to_datetime("1970-01-01 00:00" + distinct, format="ISO8601", utc=True, errors="coerce")
    if midnights.hasnans:
        raise _make_stray_error(texts[midnights.isna()[positions]], subject)
    offsets = (pd.Timestamp(0, tz="UTC") - midnights).as_unit("us")
    instants = (moments - offsets.to_numpy()[positions]).dt.tz_localize("UTC")
    if offsets.nunique() == 1:
        return instants.dt.tz_convert(timezone(offsets[0].to_pytimedelta()))
    feedback.note(f"The times of {subject} have several offsets from UTC, so they are given in UTC.")
    return instants


def _make_stray_error(strays: pd.Series, subject: str) -> ToolboxError:
    return ToolboxError(
        f'{subject} holds "{strays.iloc[0]}", which is no date, or is written unlike the others. Write dates '
        "as 2012-01-31, and leave a cell empty if its date is not known."
    )
