import numpy as np

from toolbox.base import feedback
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.tools.table.calc import evaluate_on_table
from toolbox.values import Table
from toolbox.values.expressions import Expression


class Filter(Args):
    table: Table
    """The table of records."""
    where: str
    """The condition that a record must meet, such as depth <= 30 and day >= "2012-01-01"."""


def _foresee(args: Filter) -> Foresight:
    if args.table.names:
        Expression(args.where, args.table.names, "column")
    return {"table": Outline(args.table.names, predictors=args.table.predictors, dates=args.table.dates)}


@tool("table.filter", Filter, foresee=_foresee, keywords=["subset", "query", "select rows"])
def filter(args: Filter) -> Table:
    """Keep the records for which a condition is true.

    A record is dropped if the condition cannot be decided because a value is missing.
    """
    holds = evaluate_on_table(args.where, args.table)
    if holds.dtype.kind != "f":
        what = "a date" if holds.dtype.kind == "M" else "text"
        raise ToolboxError(f'"{args.where}" is {what}, and no condition. Compare it with something.')
    kept, unknown = np.abs(holds) > 0, int(np.isnan(holds).sum())
    gaps = f"; {unknown:,} were dropped for a missing value" if unknown else ""
    (feedback.note if kept.any() else feedback.warn)(f"Kept {kept.sum():,} of {len(kept):,} records{gaps}.")
    return args.table[kept]
