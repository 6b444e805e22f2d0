"""Derives the reasons and the support states from distances and training ranges."""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats, Truths


class State(IntEnum):
    supported = 1
    review = 2
    outside = 3
    no_data = 255


class Reason(IntEnum):
    none = 0
    missing_required_predictor = 1
    invalid_upstream_qa = 2
    unseen_category = 3
    below_training_min = 4
    above_training_max = 5
    novel_multivariate_combination = 6
    near_threshold = 7
    sparse_training_tail = 8
    outside_mask = 9

    @property
    def bit(self) -> np.uint16:
        return np.uint16((1 << self) >> 1)

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Reason.missing_required_predictor: "a predictor has no value",
    Reason.invalid_upstream_qa: "the cell failed upstream checks, or a predictor is itself in doubt",
    Reason.unseen_category: "a category or a code does not occur in the training records",
    Reason.below_training_min: "a predictor is below its training range",
    Reason.above_training_max: "a predictor is above its training range",
    Reason.novel_multivariate_combination: "every predictor is in range, but their combination is new",
    Reason.near_threshold: "the DI is close to the threshold",
    Reason.sparse_training_tail: "a predictor is in a thinly sampled tail (a flag only)",
    Reason.outside_mask: "the cell was not asked for",
}


class Range(IntEnum):
    within = 0
    below = 1
    above = 2
    lower_tail = 3
    upper_tail = 4
    unseen = 5


_FIRST_REASON = np.array([(bits & -bits).bit_length() for bits in range(1 << 9)], np.uint8)
_FEW_VALUES, _RECORDS_EACH = 50, 5
_FLOAT32_ROUNDING = 2.0**-24


class Limits(NamedTuple):
    """The training range and the tails of each predictor, as (predictor, 1) arrays.

    The limits of a categorical predictor let every position pass.
    """

    least: Floats
    low_tail: Floats
    high_tail: Floats
    most: Floats
    few: dict[int, Floats]
    """The values of each predictor that has only a few, all whole. They may be codes."""

    @classmethod
    def of(cls, records: Floats, is_categorical: Truths, tails: tuple[float, float]) -> Self:
        limits = np.quantile(records, [0, *tails, 1], axis=1, keepdims=True)
        outward = np.array([-1.0, -1, 1, 1])[:, None, None]
        # 12.3 in a table and 12.3 in a float32 raster differ, but neither is beyond the other.
        limits += outward * np.abs(limits) * _FLOAT32_ROUNDING
        limits[:, is_categorical] = outward * np.inf
        few = {j: _find_few_values(row) for j, row in enumerate(records) if not is_categorical[j]}
        return cls(
            limits[0],
            limits[1],
            limits[2],
            limits[3],
            {j: values for j, values in few.items() if values is not None},
        )


def _find_few_values(row: Floats) -> Floats | None:
    if (row[:100] % 1).any() or len(values := np.unique(row)) > min(_FEW_VALUES, len(row) / _RECORDS_EACH):
        return None
    return None if (values % 1).any() else values


def classify_ranges(rows: Floats, limits: Limits, is_categorical: Truths) -> NDArray[np.uint8]:
    """Return the code of `Range` for each value, in the shape (predictor, row)."""
    codes = (rows < limits.low_tail) * np.uint8(Range.lower_tail)
    np.putmask(codes, rows > limits.high_tail, np.uint8(Range.upper_tail))
    for j, values in limits.few.items():
        np.putmask(
            codes[j], values.take(np.searchsorted(values[:-1], rows[j])) != rows[j], np.uint8(Range.unseen)
        )
    np.putmask(codes, rows < limits.least, np.uint8(Range.below))
    np.putmask(codes, rows > limits.most, np.uint8(Range.above))
    codes[is_categorical] = (rows[is_categorical] < 0) * np.uint8(Range.unseen)
    return codes


def compute_flags(
    ranges: NDArray[np.uint8], di: Floats, failed: Truths, threshold: float, review: float
) -> NDArray[np.uint16]:
    """Compute every reason that applies to each complete row, as bits."""

    def occurs_anywhere(code: Range) -> Truths:
        return (ranges == np.uint8(code)).any(axis=0)

    unseen, below, above = map(occurs_anywhere, (Range.unseen, Range.below, Range.above))
    is_far = di > threshold
    applies = {
        Reason.invalid_upstream_qa: failed,
        Reason.unseen_category: unseen,
        Reason.below_training_min: below,
        Reason.above_training_max: above,
        Reason.novel_multivariate_combination: is_far & ~(unseen | below | above),
        Reason.near_threshold: (di > review) & ~is_far,
        Reason.sparse_training_tail: occurs_anywhere(Range.lower_tail) | occurs_anywhere(Range.upper_tail),
    }
    bits = np.zeros(len(di), np.uint16)
    for reason, where in applies.items():
        bits |= where * reason.bit
    return bits


def pick_first_reason(flags: NDArray[np.uint16]) -> NDArray[np.uint8]:
    return _FIRST_REASON.take(flags)


def has_unseen_category(ranges: NDArray[np.uint8], is_categorical: Truths) -> Truths:
    return (ranges[is_categorical] == np.uint8(Range.unseen)).any(axis=0)


def assign_states(flags: NDArray[np.uint16], is_outside: Truths) -> NDArray[np.uint8]:
    """Assign the support state of each row.

    `is_outside` marks the rows that are beyond the threshold, have an unseen category, or were outside in an
    earlier prediction.
    """
    doubts = Reason.below_training_min.bit | Reason.above_training_max.bit | Reason.near_threshold.bit
    doubts |= Reason.invalid_upstream_qa.bit | Reason.unseen_category.bit
    is_in_doubt = is_outside | (flags & doubts != 0)
    return np.uint8(State.supported) + is_in_doubt.view(np.uint8) + is_outside.view(np.uint8)


def compute_thresholds(training_di: Floats, review_quantile: float) -> tuple[float, float]:
    """Return CAST's threshold, which is the upper whisker of the training DI, and the review threshold."""
    first, third, review = np.quantile(training_di, [0.25, 0.75, review_quantile])
    threshold = min(third + 1.5 * (third - first), training_di.max())
    return float(threshold), float(min(review, threshold))
