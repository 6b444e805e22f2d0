"""The residuals of a model at records that it did not learn from. A forest's own are nearly zero."""

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.origin import Origin
from toolbox.tools.ml.models.cross_fitting import Refitting, find_refitting, predict_heldout
from toolbox.tools.ml.models.model import Model, SingleModel
from toolbox.tools.ml.records.cases import RowReader
from toolbox.tools.ml.records.training import Training
from toolbox.values import Table

_FOLDS = 10


def find_residuals(given: Model, others: tuple[Table, Origin, Floats] | None = None) -> tuple[Origin, Floats]:
    """Find the residuals at the model's own records, or at `others`: a table, and its rows with a value."""
    model = given.first_member
    if given.classes:
        raise ToolboxError("residuals need a model of values, and this one predicts classes. Fit another.")
    if others is None:
        origin, values, predicted = model.records.origin, model.observed, _predict_unseen(model)
        assert values is not None
    else:
        table, origin, values = others
        predicted = _predict_table(model, table, origin, values)
    rows = np.flatnonzero(np.isfinite(predicted))
    if len(rows) < 2:
        raise ToolboxError("fewer than two records have all predictors of the model. Fill the gaps.")
    if left_out := len(predicted) - len(rows):
        feedback.warn(f"Left out {left_out:,} of {len(predicted):,} records without a held-out prediction.")
    return origin[rows], (values - predicted)[rows]


def predict_within(refitting: Refitting, training: Training, rows: Ints) -> Floats:
    """Predict each of these records from a model of other ones among them, in random folds."""
    count = min(_FOLDS, len(rows))
    positions = np.random.default_rng(0).permutation(len(rows)) % count
    others = np.setdiff1d(np.arange(len(training.records)), rows)
    parts = (rows[positions == fold] for fold in range(count))
    folds = Folds.of("random folds", ((i, held, np.append(held, others)) for i, held in enumerate(parts)))
    return average_heldout(folds, predict_heldout(*refitting, training, folds), len(training.records))[rows]


def average_heldout(folds: Folds, response: Floats, records: int) -> Floats:
    """Give each record's mean held-out prediction, or NaN if it was never held out."""
    counts = np.bincount(folds.held, minlength=records)
    return np.bincount(folds.held, response[0], records) / np.where(counts, counts, np.nan)


def _predict_unseen(model: SingleModel) -> Floats:
    """Use random folds. Residuals of spatial ones would add again what the final model has learnt nearby."""
    folds, count = model.folds, len(model.records)
    if model.observed is not None:
        training = Training(model.records, model.target, model.observed).without_table()
        refitting = find_refitting(model, training)
        is_suited = folds and folds.is_random and len(np.unique(folds.held)) == count
        if refitting and not is_suited:
            feedback.note(f"Residuals: held out in {min(_FOLDS, count)} random folds.")
            return predict_within(refitting, training, np.arange(count))
    if not (folds and folds.is_random and model.heldout):
        raise ToolboxError(
            "residuals need held-out predictions from random folds, and this imported model cannot be fitted "
            "again. Import it with its target and the cv of cv.random."
        )
    feedback.note(f"Residuals: held out in the model's folds, from {folds.description}.")
    return average_heldout(folds, model.heldout.get(), count)


def _predict_table(model: SingleModel, table: Table, origin: Origin, values: Floats) -> Floats:
    """Predict for a table. A record that the model learnt from gets its held-out prediction.

    Such a record has the place and the value of a training record, or else its predictors.
    """
    import pandas as pd

    cases = RowReader(model.predictors, table.iloc[origin.rows], None).read(slice(None))
    pairs = [(cases.values.astype(np.float32), model.records.values.astype(np.float32))]
    if (known := model.records.origin.places) and model.observed is not None:
        new = np.vstack([origin.require_places().to_crs(known.crs).xy, values])[:, cases.positions]
        pairs.append((new, np.vstack([known.xy, model.observed])))
    keys = [
        [pd.util.hash_pandas_object(pd.DataFrame(rows.T), index=False) for rows in pair] for pair in pairs
    ]
    predicted = model.response(model.sums(cases.values))[0]
    if learnt := int(np.any([ours.isin(theirs) for ours, theirs in keys], axis=0).sum()):
        unseen = pd.Series(_predict_unseen(model))
        for ours, theirs in keys:
            predicted = np.where(ours.isin(theirs), ours.map(unseen.groupby(theirs).mean()), predicted)
    feedback.note(f"The model learnt from {names.format_count(learnt, 'record')} of the table.")
    return cases.spread(predicted, np.nan).data
