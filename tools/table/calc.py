from typing import Annotated, Any

import numpy as np

from toolbox.registry import Args, Captions, Name, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.values import Table
from toolbox.values.expressions import Expression
from toolbox.values.table.columns import as_exact_numbers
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
    predictors = list(args.table.predictors or ())
    for name, text in args.columns.items() if known else ():
        is_predictor = set(Expression(text, known, "column").names) <= set(predictors)
        if name not in known:
            known.append(name)
        predictors = [other for other in predictors if other != name] + ([name] if is_predictor else [])
    return {"table": Outline(tuple(known) or None, predictors=args.table.predictors and tuple(predictors))}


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
    formula, columns = Expression(text, list_attribute_names(table), "column"), {}
    for name in formula.names:
        numbers = as_exact_numbers(table[name])
        columns[name] = (
            table[name].astype("str").to_numpy(object, na_value=None) if numbers is None else numbers
        )
    return np.broadcast_to(formula(columns), len(table)).copy()
