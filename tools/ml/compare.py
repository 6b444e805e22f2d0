from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Any, Final, Literal, Self

import numpy as np
from pydantic import model_validator

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Args, Name, Names, NamesOf, Needs, Outputs, tool
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.methods.drift import count_terms
from toolbox.tools.methods.interpolation import METHODS, Method
from toolbox.tools.ml.files.kinds import Model
from toolbox.tools.ml.interpolation.baselines import Baselines
from toolbox.tools.ml.learners.fitting import check_training
from toolbox.tools.ml.models.cross_fitting import (
    Refitting,
    defer_heldout,
    find_refitting,
    make_and_report_folds,
    predict_heldout,
)
from toolbox.tools.ml.models.cutoff import Cutoff
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.models.validation import HeldOutPredictions
from toolbox.tools.ml.records.records import Records, TableSource
from toolbox.tools.ml.records.training import Sampling, Training, from_table
from toolbox.values import Table
from toolbox.values.table.chart_columns import (
    require_labels,
    require_numbers,
)
from toolbox.values.table.charts import Panel, Series, declare_chart
from toolbox.values.table.geometry import list_attribute_names

Baseline = Literal[Method, "kriging_with_drift", "residual_kriging"]
_DRIFT: Final = "kriging_with_drift"
_RESIDUALS: Final = "residual_kriging"
_MOST_TERMS, _RECORDS_PER_TERM = 20, 5


class Compare(Args):
    models: list[Model] | dict[str, Model] | None = None
    """The fitted models to compare, as a list or by name. Each is fitted again on the folds, with its own
    settings."""
    table: Table | None = None
    """The records, with the target and the predictors of every model. The default is the models' own
    records."""
    cv: Scheme | None = None
    """The folds on which all models are scored. Without a table, the default is the folds of the first
    model."""
    column: Annotated[Name | None, Needs("table"), NamesOf("table")] = None
    """The target column of the table. The default is the models' target."""
    baselines: list[Baseline] | None = None
    """The methods of geostat.interpolate to compare with, each with its default settings. kriging_with_drift
    has a linear trend in predictors. residual_kriging adds each model once more, with its residuals kriged.
    The default is all that use location alone, and kriging_with_drift for values with few predictors. It is
    only mean if the records have no locations."""
    drift: Annotated[Names | None, NamesOf("table", "models")] = None
    """The predictors of kriging_with_drift. They may be any columns of the table. The default is those of the
    models."""
    categorical: Annotated[Names | None, Needs("table"), NamesOf("table")] = None
    """The columns of the drift whose numbers are codes of categories. A model's categorical predictors are so
    without this."""

    @model_validator(mode="after")
    def _has_records(self) -> Self:
        if not self.models and (self.table is None or self.baselines == []):
            raise ToolboxError('it needs "models", or a "table" and baselines.')
        if self.table is not None and self.cv is None:
            raise ToolboxError('with a "table" it needs a "cv", such as cv.knndm.')
        if self.drift and _DRIFT not in (self.baselines if self.baselines is not None else [_DRIFT]):
            raise ToolboxError(f'"drift" has no effect without the baseline {_DRIFT}. Add that one.')
        if self.categorical and not self.drift:
            raise ToolboxError('"categorical" has no effect without "drift". Remove it.')
        if not self.models and _RESIDUALS in (self.baselines or ()):
            raise ToolboxError(f'{_RESIDUALS} needs "models". Give some, or remove it.')
        if not (self.models or self.drift) and _DRIFT in (self.baselines or ()):
            raise ToolboxError(f'{_DRIFT} needs predictors. List them in "drift", or give "models".')
        return self


class Compared(Outputs):
    scores: Table
    """A row for each model and baseline, with the best first by rmse or by the Brier score. It has the pooled
    scores, the sd of the ranking score over the folds, and the share of the folds in which it is best. Its
    picture is a bar chart."""
    by_fold: Table
    """The scores of each model and baseline in each fold."""


@tool("ml.compare", Compare, keywords=["baseline", "benchmark", "accuracy"])
def compare(args: Compare) -> Compared:
    """Rank models against each other and against interpolation, on the same records and folds.

    A new variogram and a new trend are fitted in each fold. For classes, a baseline interpolates each class
    separately, as 1 where it is present and 0 where it is not.
    """
    models = _name_models(args.models)
    trainings = _collect_own_records(models) if args.table is None else _from_table(args, args.table, models)
    training = next(iter(trainings.values()))
    folds = make_and_report_folds(args.cv, training.records, training.observed, training.target)
    folds = folds or next(iter(models.values())).folds
    if folds is None:
        raise ToolboxError('it needs folds. Give a "cv", or fit the first model with one.')
    drift = _join_predictors(trainings.values(), args.drift)
    chosen = _choose_baselines(args, training, drift, folds)
    kriged = [f"{name} + kriging" for name in models] if _RESIDUALS in chosen else []
    if twice := names.find_repeated([*models, *kriged, *chosen]):
        raise ToolboxError(f"{names.quote_names(twice)} is there twice. Give each model a name of its own.")
    baselines = Baselines(training, folds, needs_places=bool(set(chosen) - {"mean"}))
    responses, kinds = {}, {str(name): "baseline" for name in chosen}
    for name, model in models.items():
        with locate_errors(f'model "{name}"'):
            is_own = args.table is None and model.heldout and model.folds and model.folds.equals(folds)
            responses[name] = (
                model.heldout.get()
                if is_own and model.heldout
                else _refit_across_folds(model, trainings[name], folds)
            )
        is_optimistic = model.is_optimistic or ("estimate" in model.settings and not is_own)
        kinds[name] = "model (optimistic)" if is_optimistic else "model"
    for both, (name, model) in zip(kriged, models.items(), strict=False):
        with locate_errors(f'model "{name}"'):
            responses[both] = _add_kriged_residuals(model, trainings[name], responses[name], baselines)
        kinds[both] = "model (optimistic)" if "estimate" in model.settings else "model"
    for method in chosen:
        if method == _DRIFT:
            feedback.note(f"The drift of {_DRIFT}: {names.format_list(drift.names)}.")
            responses[method] = baselines.krige_with_drift(drift)
        elif method != _RESIDUALS:
            responses[method] = baselines.interpolate(method)
    return _rank_models(responses, kinds, training, folds)


def _name_models(given: Any) -> dict[str, SingleModel]:
    models = list(given.values() if isinstance(given, dict) else given or ())
    if any(None not in model.members for model in models):
        raise ToolboxError("a model per class cannot be compared. Use its scores, or ml.fit for one class.")
    methods = [str(model.settings.get("method")) for model in models]
    numbered = (f"{name} {i + 1}" if methods.count(name) > 1 else name for i, name in enumerate(methods))
    return dict(zip(given if isinstance(given, dict) else numbered, models, strict=True))


def _collect_own_records(models: dict[str, SingleModel]) -> dict[str, Training]:
    first = next(iter(models.values()))
    for name, model in models.items():
        ours, theirs = model.records.origin, first.records.origin
        is_same = np.array_equal(model.observed, first.observed) and model.classes == first.classes  # type: ignore[arg-type]
        if model.observed is None or not (is_same and np.array_equal(ours.rows, theirs.rows)):
            raise ToolboxError(f'"{name}" has other records than the first model. Give a "table" and a "cv".')
    return {name: Training(m.records, m.target, np.asarray(m.observed)) for name, m in models.items()}


def _from_table(args: Compare, table: Table, models: dict[str, SingleModel]) -> dict[Any, Training]:
    """Give each model its predictors, in the records that are complete for all. None has all predictors."""
    first = next(iter(models.values()), None)
    if any(bool(model.classes) != bool(first and first.classes) for model in models.values()):
        raise ToolboxError("some models predict classes and others values. Compare each kind apart.")
    wanted = args.column or (first.target.name if first else "target")
    column = names.find(wanted, list_attribute_names(table), "target column")
    drift = [names.find(name, list_attribute_names(table), "column") for name in args.drift or ()]
    own = [p for model in models.values() for p in model.predictors]
    predictors = list(dict.fromkeys(p.name for p in own))
    predictors += [name for name in drift if not names.match(name, predictors)]
    categorical = [*(p.name for p in own if p.levels), *(args.categorical or ())]
    weights = {
        name: names.find(model.settings["weight"], list_attribute_names(table), "weight column")
        for name, model in models.items()
        if "weight" in model.settings
    }
    source = TableSource(
        table, predictors, categorical, column, (), needs_predictors=False, weights=[*weights.values()]
    )
    task: Literal["auto", "classes", "values"] = (
        "classes" if first and first.classes else "values" if first else "auto"
    )
    with feedback.silence_notes(warnings_too=False):
        whole = from_table(source, task, Sampling())
    positions = {name: j for j, name in enumerate(predictors)}
    trainings: dict[str | None, Training] = {}
    for name, model in models.items():
        part = whole.with_columns([positions[n] for n in model.names])
        trainings[name] = part._replace(records=source.weigh(part.records, weights.get(name)))
    return trainings | {None: whole}


def _refit_across_folds(model: SingleModel, training: Training, folds: Folds) -> Floats:
    if model.learner is None:
        return predict_heldout(*_require_refitting(model, training), training, folds)
    check_training(model.learner, training)
    return defer_heldout(model.learner, training, folds).get()


def _require_refitting(model: SingleModel, training: Training) -> Refitting:
    if refitting := find_refitting(model, training):
        return refitting
    raise ToolboxError(
        "an imported model is compared only on its own records and folds, and once saved it cannot be fitted "
        "again. Import it with the cv."
    )


def _join_predictors(trainings: Iterable[Training], chosen: Sequence[str] | None) -> Records:
    """Make records with the `chosen` predictors of any model, or by default with all of them."""
    each = [training.records for training in trainings]
    found = {p.name: (p, row) for own in each for p, row in zip(own.predictors, own.values, strict=True)}
    if chosen and (lacking := [name for name in chosen if not names.match(name, found)]):
        raise ToolboxError(
            f'no model has the predictor {names.quote_names(lacking)} that "drift" lists. Correct it, or '
            'give a "table" that has it.'
        )
    kept = [found[names.find(name, found, "predictor")] for name in chosen] if chosen else found.values()
    predictors, values = tuple(p for p, _ in kept), np.array([row for _, row in kept])
    return replace(each[0], predictors=predictors, values=values, origin=replace(each[0].origin, table=None))


def _choose_baselines(args: Compare, training: Training, drift: Records, folds: Folds) -> list[Baseline]:
    if args.baselines is not None:
        return args.baselines
    if not (training.records.origin.places or args.drift):
        return ["mean"]
    terms = count_terms([predictor.levels for predictor in drift.predictors])
    fewest = len(training.records) - np.diff(folds.starts).max()
    are_few = 0 < terms <= min(_MOST_TERMS, fewest / _RECORDS_PER_TERM) and not training.target.classes
    return [*METHODS, _DRIFT] if are_few or args.drift else [*METHODS]


def _add_kriged_residuals(
    model: SingleModel, training: Training, response: Floats, baselines: Baselines
) -> Floats:
    if model.classes:
        raise ToolboxError(f"{_RESIDUALS} needs a model of values. Remove it from the baselines.")
    training = training.without_table()
    return response + baselines.krige_residuals(_require_refitting(model, training), training)


def _rank_models(
    responses: dict[str, Floats], kinds: dict[Any, str], training: Training, folds: Folds
) -> Compared:
    import pandas as pd

    classes, starts = training.target.classes, np.searchsorted(folds.fold, np.arange(len(folds) + 1))
    loss, pooled, by_fold = "brier" if classes else "rmse", [], []
    for name, response in responses.items():
        predictions = HeldOutPredictions(
            None, classes, training.observed[folds.held], response, response.argmax(axis=0), folds.held, None
        )._replace(prevalence=training.records.design.true_shares)
        if training.records.design.kind == "background" and len(classes) == 2:
            best = Cutoff.at_best_tss(predictions.observed, response, training.target.presence)
            predictions = predictions.cut(best)
        pooled.append({"name": name, "kind": kinds[name], **predictions.metrics()})
        by_fold += [
            {"name": name, "fold": label, **predictions.metrics(slice(starts[i], starts[i + 1]))}
            for i, label in enumerate(folds.labels)
        ]
    each = pd.DataFrame(by_fold)
    losses = each[loss].to_numpy().reshape(len(pooled), -1)
    table = pd.DataFrame(pooled).assign(
        **{
            f"{loss}_sd": pd.DataFrame(losses).std(axis=1),
            "best_in": (losses == losses.min(axis=0)).mean(axis=1),
        }
    )
    table = table.sort_values(loss, kind="stable", ignore_index=True)
    table.insert(0, "rank", table.index + 1)
    ranking = names.format_list(
        f"{name} {value:.4g}" for name, value in zip(table["name"], table[loss], strict=True)
    )
    feedback.note(f"By {loss}: {ranking}.")
    _warn_of_better_baselines(table)
    return Compared(scores=_chart_losses.attach(table, loss=loss), by_fold=each)


def _warn_of_better_baselines(ranked: Table) -> None:
    """Name the best baseline from location alone apart from the drift, as they call for other remedies."""
    is_model = (ranked["kind"] != "baseline").to_numpy()
    ahead = ranked["name"][: is_model.argmax()].tolist()
    by_location = [name for name in ahead if name != _DRIFT][:1]
    for name in ahead:
        if name in (_DRIFT, *by_location):
            feedback.warn(f'No model beats the baseline "{name}" on these folds.')


@declare_chart("ml.compare")
def _chart_losses(table: Table, loss: str) -> list[Panel]:
    spread = np.nan_to_num(require_numbers(table, f"{loss}_sd")).tolist() if f"{loss}_sd" in table else None
    series = Series(x=require_labels(table, "name"), y=require_numbers(table, loss).tolist(), spread=spread)
    label = f"held-out {loss}{', ± SD over folds' if spread else ''} (lower is better)"
    return [Panel(style="ranked", series=[series], x_label=label)]
