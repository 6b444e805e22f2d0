"""How a sample of classes was drawn, which decides whether a model's scores are probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats
from toolbox.tools.methods.calibration import compute_shares
from toolbox.values import Table
from toolbox.values.table.columns import Label
from toolbox.values.table.description import Kind, description_of
from toolbox.values.table.draws import is_intact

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
    area: float | None = None
    """How large that area is: in square metres, or in cells without a CRS."""

    @property
    def true_shares(self) -> tuple[float, ...]:
        """The shares that scores are weighted to, where the sample's own are known to differ."""
        return self.prevalence if self.kind == "rebalanced" else ()

    @classmethod
    def from_counts(cls, kind: Kind, amounts: Sequence[float], area: float | None) -> "Design":
        return cls(kind, tuple(float(amount / sum(amounts)) for amount in amounts), area)

    @classmethod
    def from_table(cls, table: Table, column: str, classes: Sequence[Label]) -> "Design":
        """Once records are dropped or added, all that is still known is a bias."""
        draw = description_of(table).draw
        if not classes or not draw:
            return cls()
        if draw.column != column or not is_intact(table, draw):
            return cls() if draw.kind == "representative" else cls(draw.kind)
        amounts = [draw.shares.get(str(label), 0) for label in classes]
        return (
            cls.from_counts(draw.kind, amounts, draw.area) if all(amounts) else cls(draw.kind, (), draw.area)
        )


def compute_record_weights(prevalence: Sequence[float], observed: NDArray[Any]) -> Floats:
    """Weigh each record so that the classes count by their true shares. Any other class counts 0."""
    positions = observed.astype(np.int64)
    found = compute_shares(positions, len(prevalence))
    return np.append(prevalence, np.zeros(len(found) - len(prevalence)))[positions] / found[positions]
