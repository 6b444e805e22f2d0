"""Prediction intervals, by conformal prediction from a model's held-out residuals."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.spatial.cell_picking import locate_centres, read_values_at
from toolbox.spatial.distances import can_measure
from toolbox.spatial.places import Places
from toolbox.tools.cv.neighbours import MUCH_NEARER, Neighbours
from toolbox.tools.methods.uncertainty import conformal
from toolbox.tools.ml.applicability.rule import Rule, build_rule
from toolbox.tools.ml.models.model import Model, SingleModel
from toolbox.tools.ml.records.cases import CellReader
from toolbox.values.base import drop_none

_PLACES = 20_000


class Interval(NamedTuple):
    predictions: Floats
    half_widths: Floats
    least: float
    """The lowest possible end. It is 0 for a target that is never negative."""

    def end(self, side: int, predicted: Any) -> Any:
        """Give the lower end if `side` is -1, and the upper end if it is 1."""
        width = np.interp(np.ma.getdata(predicted), self.predictions, self.half_widths)
        return np.maximum(predicted + side * width, self.least)


def check_model(model: Model) -> None:
    if model.classes:
        raise ToolboxError("an interval needs a model of values. For classes, use ml.calibrate.")
    if not model.first_member.heldout:
        raise ToolboxError(
            "an interval needs held-out predictions, and the model has none. Fit it with a cv."
        )
    if model.first_member.is_optimistic:
        raise ToolboxError(
            "the model was chosen on its own folds, so their errors would give too narrow an interval. Set "
            "nested in ml.select or ml.tune."
        )


def sample_places(reader: CellReader) -> Places | None:
    """Locate a sample of the cells that are to be predicted."""
    grid = reader.grid
    if not grid.is_placed:
        return None
    cells = np.unique(np.random.default_rng(0).integers(0, grid.height * grid.width, _PLACES))
    first, *mask = read_values_at(drop_none(reader.layers[0], reader.cells), cells)
    return locate_centres(grid, cells[~first.mask & (mask[0].filled(0) != 0 if mask else True)])


def find_interval(model: SingleModel, rule: Rule, level: float, places: Places | None) -> Interval:
    """Only cells inside the rule's area get an interval, so only such records set it."""
    assert model.folds and model.heldout and model.observed is not None
    _refuse_near_folds(model, places)
    predicted = model.heldout.get()[0]
    errors = np.abs(predicted - model.observed[model.folds.held])
    is_inside = (_compute_heldout_di(model, rule) <= rule.threshold) & np.isfinite(errors)
    count = len(np.unique(model.folds.held[is_inside]))  # Repeats give a record several errors.
    rank = math.ceil(round((count + 1) * level, 9))
    if rank > count:
        raise ToolboxError(
            f"an interval of {level:g} needs {math.ceil(round(level / (1 - level), 9)):,} held-out records "
            f"inside the applicable area, and there are {count:,}. Lower it, or add records."
        )
    knots, widths = conformal.compute_half_widths(predicted[is_inside], errors[is_inside], rank / count)
    feedback.note(
        f"Interval of {100 * level:g}%: ± {names.format_number(widths[0])} at the lowest predictions and "
        f"± {names.format_number(widths[-1])} at the highest, from {count:,} held-out records."
    )
    return Interval(knots, widths, 0.0 if model.observed.min() >= 0 else -np.inf)


def _compute_heldout_di(model: SingleModel, rule: Rule) -> Floats:
    """Compute DI as the rule does, but across the folds that gave the held-out predictions."""
    assert model.folds
    if not np.array_equal(rule.measure.records.origin.rows, model.records.origin.rows):
        raise ToolboxError(
            "an interval needs a rule of the model's own records. Make the rule from the model."
        )
    if rule.measure.folds.equals(model.folds):
        return rule.training_di
    return build_rule(replace(rule.measure, folds=model.folds), rule).training_di


def _refuse_near_folds(model: SingleModel, places: Places | None) -> None:
    """Refuse folds that lie nearer to the training records than the map, as errors grow with distance."""
    records, folds = model.records.origin.places, model.folds
    if not (records and places and folds and np.isfinite(records.xy).all() and can_measure(records, places)):
        return
    places = places[np.isfinite(places.xy).all(axis=0)]
    if not places.xy.size:
        return
    neighbours = Neighbours(records, places)
    across, wanted = np.median(neighbours.measure_across(folds)), np.median(neighbours.from_places(places))
    if across < MUCH_NEARER * wanted:
        raise ToolboxError(
            "the interval would be too narrow: "
            f"held-out records lie {names.format_number(across)} m from the "
            f"training records, but the places to predict {names.format_number(wanted)} m (medians). "
            "Fit with "
            "cv.knndm, whose folds match those distances, or predict only nearer to the records."
        )
