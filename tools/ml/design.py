"""How a sample of classes was drawn, which decides whether a model's scores are probabilities."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from toolbox.values import Table
from toolbox.values.columns import Label, as_labels

Kind = Literal["unknown", "representative", "rebalanced", "paired", "background"]
_KEY = "toolbox.design"
BIASED = {
    "paired": "its absences were drawn only near presences, so they do not stand for all absences",
    "background": "it learnt from background points, which are not absences",
}
"""No weighting of the classes corrects these."""


@dataclass(frozen=True)
class Design:
    kind: Kind = "unknown"
    prevalence: tuple[float, ...] = ()
    """Each class's share where the sample was drawn, if that is known."""

    @classmethod
    def of_counts(cls, kind: Kind, amounts: Sequence[float]) -> "Design":
        return cls(kind, tuple(float(amount / sum(amounts)) for amount in amounts))

    @classmethod
    def of_table(cls, table: Table, column: str, classes: Sequence[Label]) -> "Design":
        """Once records are dropped or added, all that is still known is a bias."""
        mark = json.loads(table.attrs.get(_KEY, "{}"))
        if not classes or not mark:
            return cls()
        is_intact = mark["column"] == column and mark["counts"] == _counts(table[column])
        amounts = [mark["shares"].get(str(label), 0) for label in classes]
        if is_intact and all(amounts):
            return cls.of_counts(mark["kind"], amounts)
        is_kept = mark["kind"] in BIASED or (is_intact and mark["kind"] == "representative")
        return cls(mark["kind"]) if is_kept else cls()


def marked(table: Table, kind: Kind, column: str, shares: Mapping[Any, float] = {}) -> Table:
    """Lets `ml.fit` know how the table was drawn."""
    known = {str(label): float(share) for label, share in shares.items()}
    counts = _counts(table[column])
    table.attrs[_KEY] = json.dumps({"kind": kind, "column": column, "shares": known, "counts": counts})
    return table


def _counts(column: Any) -> list[int]:
    positions, labels = as_labels(column)
    return np.bincount(positions + 1).tolist() if len(labels) <= 1000 else []
