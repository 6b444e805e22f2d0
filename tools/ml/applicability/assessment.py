"""A rule's verdict on some cases. Each output is computed when it is first asked for."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.array_types import Floats
from toolbox.base import feedback
from toolbox.parallel.threads import remembered
from toolbox.tools.methods import support as criteria
from toolbox.tools.methods.support import Range, Reason, State
from toolbox.tools.ml.applicability.rule import Rule
from toolbox.tools.ml.records.cases import Cases
from toolbox.tools.ml.records.predictors import with_levels
from toolbox.values import Category, Cells
from toolbox.values.raster.support import STATES


class Layer(NamedTuple):
    dtype: np.dtype[Any]
    nodata: Any
    categories: dict[int, Category] = {}


def _make_legend(codes: Any, colours: str) -> dict[int, Category]:
    return {int(c): Category(c.name, rgb) for c, rgb in zip(codes, colours.split(), strict=False)}


# Okabe and Ito's colours.
REASONS = _make_legend(
    Reason, "#A6D8F0 #F2F2F2 #000000 #CC79A7 #0072B2 #D55E00 #7A1F3D #E69F00 #009E73 #BBBBBB"
)
RANGES = _make_legend(Range, "#E8E8E8 #0072B2 #D55E00 #A6D8F0 #F5CF82 #CC79A7")
_BYTE, _WORD, _LONG = np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(np.int32)
RANGE = Layer(_BYTE, 255, RANGES)


def list_layers(predictors: tuple[str, ...]) -> dict[str, Layer]:
    """List the outputs that are one layer each, in the order of a table's columns."""
    limiting = dict(enumerate(map(Category, (*predictors, "(none)"))))
    return {
        "di": Layer(np.dtype(np.float64), np.nan),
        "aoa": Layer(_BYTE, 255, {0: STATES[3], 1: STATES[1]._replace(name="inside")}),
        "lpd": Layer(_LONG, -1),
        "support": Layer(_BYTE, int(State.no_data), STATES),
        "reason": Layer(_BYTE, 255, REASONS),
        "flags": Layer(_WORD, 65535),
        "analogue": Layer(_LONG, -1),
        "limiting": Layer(_WORD, 65535, limiting),
    }


class Assessment:
    def __init__(self, rule: Rule, cases: Cases) -> None:
        self.rule, self.measure, self.cases = rule, rule.measure, cases
        self._layers = list_layers(rule.names)

    def output(self, name: str | int) -> Cells:
        """Give a layer by name, or a predictor's ranges by its position, with the gaps put back."""
        if isinstance(name, int):
            return self.cases.spread(self.ranges[name], RANGE.nodata)
        if name in ("flags", "reason"):  # These say why there is a gap.
            return np.ma.MaskedArray(self._all_flags if name == "flags" else self._reason)
        layer = self._layers[name]
        return self.cases.spread(getattr(self, name).astype(layer.dtype, copy=False), layer.nodata)

    @remembered
    def _indexed(self) -> Floats:
        return with_levels(self.cases.values, self.measure.records.predictors)

    def _search(self, search: Callable[[Floats], Any]) -> list[Any]:
        space, found = self.measure.space, []
        for piece in space.pieces(self._indexed.shape[1]):
            feedback.check_cancelled()
            found.append(search(space.coordinates(self._indexed[:, piece])))
        return found

    @remembered
    def _nearest(self) -> tuple[Floats, NDArray[np.int64]]:
        found = self._search(partial(self.measure.space.index.nearest, unit=self.rule.mean_distance))
        distances, records = map(np.concatenate, zip(*found, strict=True))
        return distances, records

    @remembered
    def _flags(self) -> NDArray[np.uint16]:
        limits = self.rule.threshold, self.rule.review_threshold
        return criteria.compute_flags(self.ranges, self.di, self.cases.upstream > State.supported, *limits)

    @remembered
    def _all_flags(self) -> NDArray[np.uint16]:
        flags: NDArray[np.uint16]
        flags = self.cases.spread(self._flags, Reason.missing_required_predictor.bit).data
        flags[~self.cases.chosen] = Reason.outside_mask.bit
        return flags

    @property
    def _reason(self) -> NDArray[np.uint8]:
        return criteria.pick_first_reason(self._all_flags)

    @remembered
    def ranges(self) -> NDArray[np.uint8]:
        return criteria.classify_ranges(self._indexed, self.measure.limits, self.measure.is_categorical)

    @property
    def di(self) -> Floats:
        return self._nearest[0]

    @remembered
    def support(self) -> NDArray[np.uint8]:
        is_new = criteria.has_unseen_category(self.ranges, self.measure.is_categorical)
        is_far = self.di > self.rule.threshold
        return criteria.assign_states(self._flags, is_far | is_new | (self.cases.upstream == State.outside))

    @property
    def aoa(self) -> NDArray[np.bool_]:
        return self.support != State.outside

    @property
    def lpd(self) -> NDArray[np.int64]:
        rule = self.rule
        within = partial(self.measure.space.index.within, unit=rule.mean_distance, radius=rule.threshold)
        return np.concatenate(self._search(within))

    @property
    def analogue(self) -> NDArray[np.int64]:
        return self.measure.records.origin.rows[self._nearest[1]]

    @property
    def limiting(self) -> NDArray[np.int64]:
        with np.errstate(over="ignore"):
            parts = self.measure.space.parts(self._indexed, self._nearest[1])
        return np.where(self.di > 0, parts.argmax(axis=0), len(parts))
