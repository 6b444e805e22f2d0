from typing import Any

from numpy.typing import NDArray

from toolbox import names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Name, Outline, tool
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.scheme import Origin, Scheme
from toolbox.values.columns import as_labels


class Column(Args):
    column: Name
    """The column of fold labels. A record with an empty label is never held out."""


class ByColumn(Scheme):
    def __init__(self, column: str) -> None:
        self.names = (column,)

    def divide(self, origin: Origin, observed: NDArray[Any] | None) -> Folds:
        if origin.table is None:
            raise ToolboxError(
                f'cv.column reads "{self.names[0]}" from the training table, which cells of maps and '
                "saved models lack. Give the scheme to ml.fit with its table, or use cv.blocks."
            )
        name = names.find(self.names[0], origin.table.columns, "column")
        positions, labels = as_labels(origin.table[name])
        return Folds.partition(f'the column "{name}"', labels, positions[origin.rows])

    def __repr__(self) -> str:
        return f"cv.column(column={self.names[0]!r})"


@tool("cv.column", Column, foresee=lambda args: {"cv": Outline((args.column,))})
def column(args: Column) -> Scheme:
    """Folds from labels in a column: each label is held out in turn."""
    return ByColumn(args.column)
