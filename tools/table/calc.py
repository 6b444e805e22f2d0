from typing import Annotated, Any

import numpy as np

from toolbox.base import feedback, names
from toolbox.registry import Args, Captions, Name, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.values import Table
from toolbox.values.expressions import Expression
from toolbox.values.table.columns import as_exact_numbers
from toolbox.values.table.dates import as_dates, holds_dates
from toolbox.values.table.description import Column, Role, describe_table, description_of
from toolbox.values.table.geometry import list_attribute_names


class Calc(Args):
    table: Table
    """The table of records."""
    columns: Annotated[dict[Name, str], Captions("new column", "expression")]
    """A formula for each new column, such as {stock: carbon * density * depth}. A later formula can use an
    earlier column. An existing column of that name is replaced."""


def _foresee(args: Calc) -> Foresight:
    known = list(args.table.names or ())
    predictors, dates = list(args.table.predictors or ()), list(args.table.dates)
    for name, text in args.columns.items() if known else ():
        formula = Expression(text, known, "column")
        is_date = formula.gives_dates(dates)
        is_predictor = set(formula.names) <= {*predictors, *dates} and not is_date
        if name not in known:
            known.append(name)
        predictors = [other for other in predictors if other != name] + ([name] if is_predictor else [])
        dates = [other for other in dates if other != name] + ([name] if is_date else [])
    usual = args.table.predictors and tuple(predictors)
    return {"table": Outline(tuple(known) or None, predictors=usual, dates=tuple(dates))}


@tool("table.calc", Calc, foresee=_foresee, keywords=["field calculator", "formula"])
def calc(args: Calc) -> Table:
    """Compute columns from formulas over the other columns."""
    table, described = args.table.copy(deep=False), description_of(args.table)
    for name, text in args.columns.items():
        roles = {
            described[source].role for source in Expression(text, list_attribute_names(table), "column").names
        }
        table[name] = evaluate_on_table(text, table)
        # A column that is computed from a non-predictor is not a predictor either.
        role: Role | None = (
            "predictor" if roles == {"predictor"} else "carried" if roles - {None, "predictor"} else None
        )
        described = described.with_columns({name: Column(role)})
    return describe_table(table, described)


def evaluate_on_table(text: str, table: Table) -> Any:
    formula = Expression(text, list_attribute_names(table), "column")
    columns = _read_clocks(
        {name: as_dates(table[name]) for name in formula.names if holds_dates(table[name])}
    )
    for name in formula.names:
        if name not in columns:
            numbers = as_exact_numbers(table[name])
            columns[name] = (
                table[name].astype("str").to_numpy(object, na_value=None) if numbers is None else numbers
            )
    return np.broadcast_to(formula(columns), len(table)).copy()


def _read_clocks(dates: dict[str, Any]) -> dict[str, Any]:
    """Give the times as their own clocks show them, or in UTC if they have different zones."""
    if len({str(column.dt.tz) for column in dates.values()}) > 1:
        zoned = [name for name, column in dates.items() if column.dt.tz]
        if len(zoned) < len(dates):
            feedback.warn(
                f"Only {names.quote_names(zoned)} has a time zone. The other dates are taken to be in it."
            )
        if len({str(dates[name].dt.tz) for name in zoned}) > 1:
            feedback.note(f"The time zones of {names.quote_names(zoned)} differ, so the formula uses UTC.")
            dates = dates | {name: dates[name].dt.tz_convert("UTC") for name in zoned}
    return {name: column.dt.tz_localize(None).to_numpy("datetime64[us]") for name, column in dates.items()}
