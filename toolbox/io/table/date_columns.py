"""Finds the columns of dates in a table that was read from any format."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.values.table.date_parsing import OpenOrder, parse_dates
from toolbox.values.table.date_patterns import DateOrder
from toolbox.values.table.dates import as_dates, holds_dates, is_date_text
from toolbox.values.table.description import TableDescription

_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datum|fecha|day)($|[\W_]))|[a-z]Date$")


def read_date_columns(
    table: pd.DataFrame, described: TableDescription, order: DateOrder | None, text: Sequence[str]
) -> TableDescription:
    """Turn the table's dates into datetime64, in place. The description notes those that are to stay text."""
    listed, written = {names.match(name, map(str, table)) for name in text}, []
    for name, column in table.items():
        if holds_dates(column):
            table[name] = as_dates(column)
        elif is_date_text(column, order is not None) and described[name].may_hold_dates:
            if name in listed:
                described = described.with_columns({name: replace(described[name], is_text=True)})
            else:
                written.append(name)
        elif _holds_serial_numbers(column):
            feedback.warn(
                f'The column "{name}" holds numbers, which may be a spreadsheet\'s count of days. If so, '
                f'format it as dates there, or compute date("1899-12-30") + `{name}` with table.calc.'
            )
    open_columns, shown = _convert(table, written, order)
    if open_columns and len(shown) == 1:  # One file has one habit.
        open_columns, _ = _convert(table, list(open_columns), shown.pop())
    if open_columns:
        raise next(iter(open_columns.values()))
    return described


def _holds_serial_numbers(column: pd.Series) -> bool:
    """A date that has lost its format in a spreadsheet is a number. These are the years 1954 to 2064."""
    is_named = column.dtype.kind in "if" and _DATE_NAME.search(str(column.name))
    return bool(is_named and column.notna().any() and column.min() > 20_000 and column.max() < 60_000)


def _convert(
    table: pd.DataFrame, columns: list[str], order: DateOrder | None
) -> tuple[dict[str, OpenOrder], set[DateOrder]]:
    """Convert the columns that can be. Return the questions about others, and the orders that were found."""
    questions, shown = {}, set()
    for name in columns:
        try:
            table[name], found = parse_dates(table[name], order)
        except OpenOrder as question:
            questions[name] = question
            continue
        except ToolboxError as error:  # No result depends on it yet, and a tool that needs the dates stops.
            feedback.warn(f"A column of dates stays text, as {error}")
            continue
        if found and order and found != order:
            raise ToolboxError(
                f'the option date_order is {order}, but the dates in the column "{name}" fit only {found}. '
                "Correct the option, or list that column under the option text.",
                about="date_order",
            )
        shown |= {found} if found else set()
    return questions, shown
