from typing import Any

import numpy as np

from toolbox.expressions import Expression
from toolbox.registry import Args, Name, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.values import Table
from toolbox.values.columns import as_numbers
from toolbox.values.places import attribute_names


class Calc(Args):
    table: Table
    """The records."""
    columns: dict[Name, str]
    """An expression for each new column, such as {stock: carbon * density * depth}. A later one can use an
    earlier one. A column of that name is replaced."""


def _foresee(args: Calc) -> Foresight:
    known = list(args.table.names or ())
    for name, text in args.columns.items() if known else ():
        Expression(text, known, "column")
        known += [name] * (name not in known)
    return {"table": Outline(tuple(known) or None)}


@tool("table.calc", Calc, foresee=_foresee)
def calc(args: Calc) -> Table:
    """Compute columns from formulas over the others."""
    table = args.table.copy(deep=False)
    for name, text in args.columns.items():
        table[name] = evaluated(text, table)
    return table


def evaluated(text: str, table: Table) -> Any:
    formula, columns = Expression(text, attribute_names(table), "column"), {}
    for name in formula.names:
        numbers = as_numbers(table[name])
        columns[name] = (
            table[name].astype("str").to_numpy(object, na_value=None) if numbers is None else numbers
        )
    return np.broadcast_to(formula(columns), len(table)).copy()
