"""Prediction intervals, by conformal prediction from a model's held-out records."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.spatial.cell_picking import locate_centres, read_values_at
from toolbox.spatial.distances import can_measure
from toolbox.spatial.places import Places
from toolbox.tools.cv.neighbours import MUCH_NEARER, Neighbours
from toolbox.tools.methods.uncertainty import conformal
from toolbox.tools.methods.uncertainty.quantile_forest import QuantileForest
from toolbox.tools.methods.uncertainty.quantile_scores import LEVELS, find_rows
from toolbox.tools.methods.uncertainty.transforms import Transform, apply_transform, undo_transform
from toolbox.tools.ml.applicability.rule import Rule, build_rule
from toolbox.tools.ml.models.model import Model, SingleModel
from toolbox.tools.ml.records.cases import CellReader
from toolbox.values import Prepared
from toolbox.values.base import drop_none

_PLACES = 20_000


class Interval(NamedTuple):
    model: SingleModel
    forest: Prepared[QuantileForest] | None
    reach: conformal.Widths | conformal.Stretch
    """How far the ends lie from the prediction after any transform, or for a forest from its quantiles."""
    level: float
    least: float
    """The lowest possible end. It is 0 for a target that is never negative."""

    def compute_ends(self, values: Floats, predicted: Floats) -> Floats:
        """Compute a row of lower and a row of upper ends, for rows with these predictors and predictions."""
        if isinstance(self.reach, conformal.Widths):
            return self.enclose(predicted, _spread_around(predicted, self.reach, self.model.transform))
        assert self.forest
        levels = [LEVELS[row] for row in find_rows(self.level)]
        quantiles = self.forest.get().predict(values, levels).quantiles
        return self.enclose(predicted, self.reach(values, predicted, quantiles))

    def enclose(self, predicted: Floats, ends: Floats) -> Floats:
        """A very skewed distribution may have its mean beyond its quantiles, but not its interval."""
        return np.maximum([np.minimum(ends[0], predicted), np.maximum(ends[1], predicted)], self.least)


def _spread_around(predicted: Floats, widths: conformal.Widths, transform: Transform | None) -> Floats:
    centres = apply_transform(transform, predicted)
    return undo_transform(transform, centres + np.outer([-1, 1], widths(centres)))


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
    is_inside = (_compute_heldout_di(model, rule) <= rule.threshold) & np.isfinite(predicted)
    held, predicted = model.folds.held[is_inside], predicted[is_inside]
    once = np.unique(held, return_index=True)[1]  # Repeats give a record several errors.
    count, observed = len(once), model.observed[held]
    rank = math.ceil(round((count + 1) * level, 9))
    if rank > count:
        raise ToolboxError(
            f"an interval of {level:g} needs {math.ceil(round(level / (1 - level), 9)):,} held-out records "
            f"inside the applicable area, and there are {count:,}. Lower it, or add records."
        )
    reach: conformal.Widths | conformal.Stretch
    if model.heldout_quantiles:
        given = (
            model.records.values[:, held],
            predicted,
            model.heldout_quantiles.get()[find_rows(level)][:, is_inside],
        )
        reach = conformal.fit_stretch(*given, observed, once, rank / count)
        ends = reach(*given)
    else:
        centres, truth = (apply_transform(model.transform, each) for each in (predicted, observed))
        reach = conformal.compute_half_widths(centres, np.abs(truth - centres), rank / count)
        ends = _spread_around(predicted, reach, model.transform)
    forest = Prepared(lambda: model.quantile_forest) if model.heldout_quantiles else None
    interval = Interval(model, forest, reach, level, 0.0 if model.observed.min() >= 0 else -np.inf)
    narrow, wide = map(
        names.format_number, np.quantile(np.ptp(interval.enclose(predicted, ends), axis=0), [0.1, 0.9])
    )
    source = "the forest's quantiles and " if model.heldout_quantiles else ""
    feedback.note(
        f"Interval of {100 * level:g}%: mostly {narrow} to {wide} wide, from {source}"
        f"{count:,} held-out records."
    )
    return interval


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
