from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import model_validator

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.parallel import spread
from toolbox.registry import Args, Name, NamesOf, Needs, Outputs, tool
from toolbox.spatial.distances import Metric
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.methods.interpolation import METHODS, Interpolator, Method
from toolbox.tools.ml.files.kinds import Model
from toolbox.tools.ml.learners.fitting import check_training
from toolbox.tools.ml.models.cross_fitting import defer_heldout, make_and_report_folds
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.models.validation import HeldOutPredictions
from toolbox.tools.ml.records.records import TableSource
from toolbox.tools.ml.records.training import Sampling, Training, from_table
from toolbox.values import Table
from toolbox.values.table.chart_columns import (
    require_labels,
    require_numbers,
)
from toolbox.values.table.charts import Panel, Series, declare_chart
from toolbox.values.table.geometry import list_attribute_names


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
    baselines: list[Method] | None = None
    """The methods of geostat.interpolate to compare with, each with its default settings. The default is all
    of them, or only mean if the records have no locations."""

    @model_validator(mode="after")
    def _has_records(self) -> Self:
        if not self.models and (self.table is None or self.baselines == []):
            raise ToolboxError('it needs "models", or a "table" and baselines.')
        if self.table is not None and self.cv is None:
            raise ToolboxError('with a "table" it needs a "cv", such as cv.knndm.')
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
    """Rank models against each other and against plain interpolation, on the same records and folds.

    A new variogram is fitted in each fold. For classes, a baseline interpolates each class separately, as 1
    where it is present and 0 where it is not.
    """
    models = _name_models(args.models)
    trainings = _collect_own_records(models) if args.table is None else _from_table(args, args.table, models)
    training = next(iter(trainings.values()))
    folds = make_and_report_folds(args.cv, training.records, training.observed, training.target)
    folds = folds or next(iter(models.values())).folds
    if folds is None:
        raise ToolboxError('it needs folds. Give a "cv", or fit the first model with one.')
    baselines = args.baselines
    if baselines is None:
        baselines = list(METHODS if training.records.origin.places else METHODS[:1])
    if twice := names.find_repeated([*models, *baselines]):
        raise ToolboxError(f"{names.quote_names(twice)} is there twice. Give each model a name of its own.")
    responses, kinds = {}, dict.fromkeys(baselines, "baseline")
    for name, model in models.items():
        with locate_errors(f'model "{name}"'):
            is_own = args.table is None and model.heldout and model.folds and model.folds.equals(folds)
            responses[name] = (
                model.heldout.get()
                if is_own and model.heldout
                else _refit_across_folds(model, trainings[name], folds)
            )
        is_optimistic = model.is_optimistic or ("estimate" in model.settings and not is_own)
        kinds[name] = "model (optimistic)" if is_optimistic else "model"  # type: ignore[index]
    responses |= _interpolate_across_folds(baselines, training, folds)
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


def _from_table(args: Compare, table: Table, models: dict[str, SingleModel]) -> dict[str, Training]:
    """Give each model its predictors, in the records that are complete for all models."""
    first = next(iter(models.values()), None)
    if any(bool(model.classes) != bool(first and first.classes) for model in models.values()):
        raise ToolboxError("some models predict classes and others values. Compare each kind apart.")
    wanted = args.column or (first.target.name if first else "target")
    column = names.find(wanted, list_attribute_names(table), "target column")
    predictors = {p.name: p for model in models.values() for p in model.predictors}
    categorical = [name for name, predictor in predictors.items() if predictor.levels]
    weights = {
        name: names.find(model.settings["weight"], list_attribute_names(table), "weight column")
        for name, model in models.items()
        if "weight" in model.settings
    }
    source = TableSource(
        table, list(predictors), categorical, column, (), needs_predictors=False, weights=[*weights.values()]
    )
    task: Literal["auto", "classes", "values"] = (
        "classes" if first and first.classes else "values" if first else "auto"
    )
    with feedback.silence_notes(warnings_too=False):
        whole = from_table(source, task, Sampling())
    positions = {name: j for j, name in enumerate(predictors)}
    trainings = {}
    for name, model in models.items():
        own = whole.with_columns([positions[n] for n in model.names])
        trainings[name] = own._replace(records=source.weigh(own.records, weights.get(name)))
    return trainings or {"": whole}


def _refit_across_folds(model: SingleModel, training: Training, folds: Folds) -> Floats:
    if model.learner is None:
        raise ToolboxError(
            "an imported model is compared only on its own records and folds. Import it with the cv."
        )
    check_training(model.learner, training)
    return defer_heldout(model.learner, training, folds).get()


def _interpolate_across_folds(
    methods: Sequence[Method], training: Training, folds: Folds
) -> dict[str, Floats]:
    records, classes, observed = training.records, len(training.target.classes), training.observed
    metric = Metric(records.origin.require_places()) if set(methods) - {"mean"} else None
    points = metric.points(records.origin.require_places()) if metric else np.zeros((1, len(records)))
    rows = (observed == np.arange(classes)[:, None]) * 1.0 if classes else observed[None]
    work = partial(_interpolate_fold, points, rows, metric.metres if metric else abs, folds)
    tasks = [(method, fold) for method in methods for fold in range(len(folds))]
    found = list(feedback.track_progress(spread(work, tasks), "Interpolating", len(tasks)))
    return {m: np.hstack(found[i * len(folds) : (i + 1) * len(folds)]) for i, m in enumerate(methods)}


def _interpolate_fold(
    points: Floats, rows: Floats, metres: Any, folds: Folds, task: tuple[Method, int]
) -> Floats:
    train, test = folds.pair(task[1], points.shape[1])
    found = np.array(
        [Interpolator(task[0], points[:, train], row[train], metres).predict(points[:, test]) for row in rows]
    )
    return found if len(rows) == 1 else found.clip(1e-12) / found.clip(1e-12).sum(axis=0)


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
    if table["kind"][0] == "baseline" and set(kinds.values()) != {"baseline"}:
        feedback.warn(f'No model beats the baseline "{table["name"][0]}" on these folds.')
    return Compared(scores=_chart_losses.attach(table, loss=loss), by_fold=each)


@declare_chart("ml.compare")
def _chart_losses(table: Table, loss: str) -> list[Panel]:
    spread = np.nan_to_num(require_numbers(table, f"{loss}_sd")).tolist() if f"{loss}_sd" in table else None
    series = Series(x=require_labels(table, "name"), y=require_numbers(table, loss).tolist(), spread=spread)
    label = f"held-out {loss}{', ± SD over folds' if spread else ''} (lower is better)"
    return [Panel(style="ranked", series=[series], x_label=label)]
