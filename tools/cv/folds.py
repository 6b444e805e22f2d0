"""Stores which records each fold holds out, and which it may train on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Ints
from toolbox.base import feedback, names
from toolbox.values import Cells
from toolbox.values.table.columns import Label

ARRAYS = ("fold", "held", "starts", "barred")
_MOST_FOLDS = 20
"""More folds than this, as from leaving one record or site out, are not meant to be scored one by one."""


@dataclass(frozen=True, eq=False)
class Folds:
    """A set of folds.

    Each fold lists the records that it must not train on, which are called barred. That takes less memory
    than listing its training records.
    """

    description: str
    labels: Sequence[Label]
    fold: Ints
    held: Ints
    """`held[i]` is a record that the fold at position `fold[i]` holds out. Sorted by fold."""
    starts: Ints
    barred: Ints
    """Fold f trains on all records but `barred[starts[f] : starts[f + 1]]`."""
    is_random: bool = False
    """Whether the folds ignore the locations and the groups of the records."""
    is_shaped_by_map: bool = False
    """Whether the folds were chosen to match the distances from the records to a map."""

    @classmethod
    def of(cls, description: str, folds: Iterable[tuple[Label, Ints, Ints]]) -> Self:
        """Make folds from each fold's label, held-out records and barred records. Empty folds are dropped."""
        kept = [fold for fold in folds if len(fold[1])]
        none = [np.empty(0, np.int64)]
        return cls(
            description,
            [label for label, _, _ in kept],
            np.repeat(np.arange(len(kept)), [len(held) for _, held, _ in kept]),
            np.concatenate(none + [held for _, held, _ in kept]),
            np.cumsum([0] + [len(barred) for _, _, barred in kept]),
            np.concatenate(none + [barred for _, _, barred in kept]),
        )

    @classmethod
    def partition(cls, description: str, labels: Sequence[Label], positions: Ints) -> Self:
        """Make folds from each record's position in `labels`. A record with -1 is never held out."""
        # A narrow type makes numpy use a radix sort.
        narrow = (positions + 1).astype(np.min_scalar_type(len(labels)))
        held = np.argsort(narrow, kind="stable")[np.count_nonzero(positions < 0) :]
        sizes = np.bincount(positions[held])
        used = np.flatnonzero(sizes)
        fold, starts = np.repeat(np.arange(len(used)), sizes[used]), np.append(0, np.cumsum(sizes[used]))
        return cls(description, [labels[i] for i in used.tolist()], fold, held, starts, held)

    def __len__(self) -> int:
        return len(self.labels)

    def pair(self, position: int, records: int) -> tuple[Ints, Ints]:
        """Return the training records and the held-out records of one fold."""
        trains = np.ones(records, bool)
        trains[self.barred[self.starts[position] : self.starts[position + 1]]] = False
        first, last = np.searchsorted(self.fold, [position, position + 1])
        return np.flatnonzero(trains), self.held[first:last]

    def pairs(self, records: int) -> Iterator[tuple[Ints, Ints]]:
        return (self.pair(position, records) for position in range(len(self)))

    def arrange_by_record(self, values: NDArray[Any], records: int) -> Cells:
        """Return each record's first value, given a value for each entry of `held`.

        The result is masked for a record that is never held out.
        """
        first = np.full(records, len(self.held))
        np.minimum.at(first, self.held, np.arange(len(self.held)))
        return np.ma.MaskedArray(np.append(values, values.dtype.type(0))[first], first == len(self.held))

    def find_first_folds(self, records: int) -> Cells:
        """Give the position of the first fold that holds out each record. It is masked if none does."""
        return self.arrange_by_record(self.fold, records)

    def equals(self, other: "Folds") -> bool:
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in ARRAYS)

    def is_sound(self, records: int) -> bool:
        """Check that all positions are in bounds, because the kernels assume that they are."""
        sizes = np.diff(self.starts)
        return bool(
            len(self.starts) == len(self) + 1 > 1
            and (self.starts[0], self.starts[-1]) == (0, len(self.barred))
            and ((sizes > 0) & (sizes < records)).all()
            and len(self.fold) == len(self.held)
            and np.array_equal(np.unique(self.fold), np.arange(len(self)))
            and (np.diff(self.fold) >= 0).all()
            and all(((rows >= 0) & (rows < records)).all() for rows in (self.held, self.barred))
            and np.diff(np.sort(np.repeat(np.arange(len(self)), sizes) * records + self.barred)).all()
        )


def report_missing_classes(folds: Folds, positions: Ints, classes: Sequence[Label]) -> None:
    """Warn of folds that lack a class. `positions` has each record's position among the classes."""
    totals = np.bincount(positions, minlength=len(classes))

    def count(fold: Ints, records: Ints) -> Ints:
        found = np.bincount(fold * len(classes) + positions[records], minlength=len(folds) * len(classes))
        return found.reshape(len(folds), -1)

    def list_gaps(counts: Ints) -> str:
        gaps = np.argwhere((counts == 0) & (totals > 0))
        return names.format_list([f"class {classes[c]} in fold {folds.labels[f]}" for f, c in gaps], 5)

    barred = count(np.repeat(np.arange(len(folds)), np.diff(folds.starts)), folds.barred)
    if gaps := list_gaps(totals - barred):
        feedback.warn(
            f"A class is missing from the training records of a fold, which can never predict it: {gaps}. "
            "Use more folds or smaller blocks, or merge rare classes."
        )
    elif len(folds) <= _MOST_FOLDS and (gaps := list_gaps(count(folds.fold, folds.held))):
        feedback.warn(
            f"A class is missing from the records that a fold holds out: {gaps}. That fold's scores leave "
            "the class out, so quote the pooled ones. In cv.blocks and cv.random, stratify spreads the "
            "classes as far as the blocks and groups allow."
        )
