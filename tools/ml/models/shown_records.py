"""Training records as the editor draws them on a map: by fold, by error or by what was observed."""

import numpy as np

from toolbox.spatial.training import Colouring, TrainingRecords
from toolbox.tools.ml.applicability.shown_folds import NEVER_HELD, colour_by_fold
from toolbox.tools.ml.models.calibration_evidence import compute_heldout_response
from toolbox.tools.ml.models.cutoff import Cutoff, choose_scoring_cutoff
from toolbox.tools.ml.models.model import SingleModel
from toolbox.values import Category, Cells
from toolbox.values.raster.description import Description

_VERDICTS = {0: Category("right", "#FFFFFF"), 1: Category("wrong", "#E4003A")}


def show_model_records(model: SingleModel, cutoff: Cutoff | None = None) -> TrainingRecords | None:
    if not (places := model.records.origin.places):
        return None
    colourings = {}
    if model.folds:
        colourings["fold"] = colour_by_fold(model.folds, len(model.records))
    if model.observed is not None:
        colourings |= {"error": _colour_by_error(model, cutoff)} if model.heldout else {}
        colourings["observation"] = _colour_by_observation(model)
    return TrainingRecords(
        model.target.name, places, colourings or {"place": _colour_alike(len(model.records))}
    )


def _colour_by_error(model: SingleModel, cutoff: Cutoff | None) -> Colouring:
    def read() -> Cells:
        assert model.folds and model.observed is not None
        response, observed = compute_heldout_response(model), model.observed[model.folds.held]
        cut = cutoff or choose_scoring_cutoff(model, observed, response)
        winner = cut.pick_winner(response) if cut else response.argmax(axis=0)
        errors = 1.0 * (winner != observed) if model.classes else response[0] - observed
        errors = np.where(np.isfinite(response).all(axis=0), errors, np.nan)
        return model.folds.arrange_by_record(errors, len(model.records))

    if model.classes:
        return Colouring("Held out", Description(categories=_VERDICTS), read, NEVER_HELD)
    legend = Description(units=model.target.units)
    return Colouring("Held out, predicted minus observed", legend, read, NEVER_HELD, is_signed=True)


def _colour_by_observation(model: SingleModel) -> Colouring:
    assert model.observed is not None
    target, values = model.target, model.observed
    legend = Description(units=target.units)
    if target.classes:
        categories = target.categories()
        if categories:  # These are the colours of the predicted map.
            values = target.assign_map_codes()[0][values.astype(np.int64)]
        legend = Description(categories=categories or dict(enumerate(map(Category, target.class_names))))
    return Colouring("Observed", legend, lambda: np.ma.MaskedArray(values))


def _colour_alike(count: int) -> Colouring:
    legend = Description(categories={0: Category("training", "#FFFFFF")})
    return Colouring("Records", legend, lambda: np.ma.MaskedArray(np.zeros(count)))
