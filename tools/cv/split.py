from typing import Any

from toolbox import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Name, Outputs, tool
from toolbox.spatial.places import Places
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.scheme import Scheme
from toolbox.values import Table, later
from toolbox.values.charts import Panel, Series, charted
from toolbox.values.columns import as_labels, as_numbers, extended, label_column

_MOST_DRAWN, _MOST_FOLDS_DRAWN = 2000, 20


class Targeted(Args):
    column: Name | None = None
    """The target column, for a scheme that stratifies or finds its own block size."""

    def folds_of(self, table: Table, scheme: Scheme) -> Folds:
        name = self.column and names.find(self.column, table.columns, "column")
        observed: Any = None
        if name:
            numbers, (positions, labels) = as_numbers(table[name]), as_labels(table[name])
            if (positions < 0).any():
                raise ToolboxError(f'"{name}" has empty cells. Remove those records.')
            are_classes = len(labels) <= 50 and not any(isinstance(label, float) for label in labels)
            observed = positions if numbers is None or are_classes else numbers
        folds = scheme.folds(Origin.of(table, target=name), observed)
        feedback.note(f"Folds: {len(folds):,}, from {folds.description}.")
        return folds


class Split(Targeted):
    table: Table
    """The records."""
    cv: Scheme
    """How to divide them."""
    fold: Name | None = None
    """The fold that gives training and validation. By default the first."""


class Parts(Outputs):
    training: Table
    """The records that the chosen fold trains on."""
    validation: Table
    """The records that it holds out."""
    table: Table
    """All records, with the column fold: the first that holds each out. As a picture: their map."""


@tool("cv.split", Split)
def split(args: Split) -> Parts:
    """Divide a table into training and validation records, or give it a column of folds."""
    folds = args.folds_of(args.table, args.cv)
    labels = [str(label) for label in folds.labels]
    chosen = labels.index(names.find(args.fold or labels[0], labels, "fold"))
    first = folds.by_record(folds.fold, len(args.table))
    table = extended(args.table, {"fold": label_column(folds.labels, first)})
    if places := Places.of(table):
        table = charted(table, [fold_map(places, folds)])
    records = args.table.copy(deep=False)  # the caller may change the table meanwhile

    def part(side: int) -> Table:
        return later(lambda: records.iloc[folds.pair(chosen, len(records))[side]])

    return Parts(training=part(0), validation=part(1), table=table)


def fold_map(places: Places, folds: Folds) -> Panel:
    some = slice(None, None, 1 + places.xy.shape[1] // _MOST_DRAWN)
    xy, first = places.xy[:, some], folds.by_record(folds.fold, places.xy.shape[1]).filled(-1)[some]
    series = [
        Series(x=xy[0, first == i].tolist(), y=xy[1, first == i].tolist(), name=f"fold {label}")
        for i, label in enumerate(folds.labels[:_MOST_FOLDS_DRAWN])
    ]
    return Panel(style="places", series=series, title=f"Folds from {folds.description}")
