from typing import Annotated, Any

import numpy as np

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Name, Names, NamesOf, Outputs, tool
from toolbox.spatial.places import Places
from toolbox.tools.cv.folds import Folds, report_missing_classes
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.predictor_columns import find_other_columns, list_default_predictors
from toolbox.tools.cv.scheme import Scheme
from toolbox.values import Table, later
from toolbox.values.table.chart_columns import (
    require_column,
    require_numbers,
    split_into_panels,
)
from toolbox.values.table.charts import Panel, Series, declare_chart, tell_subset
from toolbox.values.table.columns import add_columns, as_labels, as_numbers, make_label_column
from toolbox.values.table.description import Column, description_of
from toolbox.values.table.draws import describe_random_part
from toolbox.values.table.geometry import list_attribute_names

_MOST_DRAWN, _MOST_FOLDS_DRAWN = 2000, 20


class Targeted(Args):
    column: Annotated[Name | None, NamesOf("table")] = None
    """The target column. Only a scheme that stratifies, or that finds its own block size, needs it."""
    columns: Annotated[Names | None, NamesOf("table")] = None
    """The predictor columns, as in ml.fit. A record with a gap in them or in the target is in no fold."""
    site: Annotated[Name | None, NamesOf("table")] = None
    """The column of sites, as in ml.fit. The records of one site are held out together."""

    def origin_of(self, table: Table, scheme: Scheme | None) -> Origin:
        """Make the origin of the records that a fit would use."""
        target, site = (
            name and names.find(name, table.columns, "column") for name in (self.column, self.site)
        )
        needed = [names.find(name, table.columns, "column") for name in self.columns or ()]
        if not needed:
            other = [
                *filter(None, [site]),
                *(scheme.names if scheme else ()),
                *find_other_columns(table, target),
            ]
            needed = list_default_predictors(list_attribute_names(table), target, other)
        needed += [target] if target else description_of(table).list_columns_with_role("target")
        is_complete = np.ones(len(table), bool)
        for name in needed:
            numbers = as_numbers(table[name])
            is_complete &= as_labels(table[name])[0] >= 0 if numbers is None else np.isfinite(numbers)
        if not is_complete.any():
            raise ToolboxError("no record is complete. List the predictors in the setting columns.")
        if gaps := int((~is_complete).sum()):
            feedback.warn(
                f"{gaps:,} of {len(table):,} records have a gap, so they are in no fold, as in a fit."
            )
        return Origin.of(table, np.flatnonzero(is_complete), target).with_tags(site=site)

    def folds_of(self, origin: Origin, scheme: Scheme) -> Folds:
        observed: Any = None
        if origin.target and origin.table is not None:
            column = origin.table[origin.target].iloc[origin.rows]
            numbers, (positions, labels) = as_numbers(column), as_labels(column)
            are_classes = len(labels) <= 50 and not any(isinstance(label, float) for label in labels)
            are_classes &= description_of(origin.table)[origin.target].holds != "values"
            observed = positions if numbers is None or are_classes else numbers
            could_be_amounts = numbers is not None and len(labels) > 2
        folds = scheme.folds(origin, observed)
        feedback.note(f"Folds: {len(folds):,}, from {folds.description}.")
        if observed is not None and observed is positions and not could_be_amounts:
            report_missing_classes(folds, positions, labels)
        return folds


class Split(Targeted):
    table: Table
    """The table of records."""
    cv: Scheme
    """The scheme by which the records are divided."""
    fold: Name | None = None
    """The fold from which the outputs training and validation are taken. The default is the first fold."""


class Parts(Outputs):
    training: Table
    """The records that the chosen fold trains on."""
    validation: Table
    """The records that the chosen fold holds out."""
    table: Table
    """All records, with the new column fold, which names the first fold that holds the record out. Its
    picture is a map of the folds."""


@tool("cv.split", Split, keywords=["cross-validation"])
def split(args: Split) -> Parts:
    """Divide a table into training and validation records, or add a column of folds to it."""
    origin = args.origin_of(args.table, args.cv)
    folds = args.folds_of(origin, args.cv)
    labels = [str(label) for label in folds.labels]
    chosen = labels.index(names.find(args.fold or labels[0], labels, "fold"))
    first = np.ma.masked_all(len(args.table), np.int64)
    first[origin.rows] = folds.find_first_folds(len(origin))
    table = add_columns(
        args.table, {"fold": make_label_column(folds.labels, first)}, {"fold": Column("fold")}
    )
    if origin.places:
        chart_fold_map.attach(table, source=folds.description, titles={})
    records = args.table.copy(deep=False)  # the caller may change the table meanwhile

    def part(side: int) -> Table:
        rows = origin.rows[folds.pair(chosen, len(origin))[side]]
        return later(lambda: describe_random_part(records, rows) if folds.is_random else records.iloc[rows])

    return Parts(training=part(0), validation=part(1), table=table)


@declare_chart("cv.folds")
def chart_fold_map(table: Table, source: str, titles: dict[str, str]) -> list[Panel]:
    panels = []
    for title, rows in split_into_panels(table, titles):
        some = rows.iloc[:: 1 + len(rows) // _MOST_DRAWN]
        (x, y), (fold, labels) = _find_coordinates(some), as_labels(require_column(some, "fold"))
        series = [
            Series(x=x[fold == i].tolist(), y=y[fold == i].tolist(), name=f"fold {label}")
            for i, label in enumerate(labels[:_MOST_FOLDS_DRAWN])
        ]
        folds = tell_subset(len(series), require_column(rows, "fold").nunique(), "folds")
        records = tell_subset(sum(len(each.x) for each in series), len(rows), "records")
        note = f"{folds} {records}".replace(". Shown:", ", and").strip()
        panels.append(Panel(style="places", series=series, title=title or f"Folds from {source}", note=note))
    return panels


def _find_coordinates(table: Table) -> Any:
    """Find the x and y of the records. They are in columns if a CSV was read without x and y."""
    if places := Places.of(table):
        return places.xy
    described = description_of(table)
    if not (described.list_columns_with_role("x") and described.list_columns_with_role("y")):
        raise ToolboxError("the chart needs the locations of the records. Keep the column geometry.")
    return [require_numbers(table, described.list_columns_with_role(axis)[0]) for axis in ("x", "y")]
