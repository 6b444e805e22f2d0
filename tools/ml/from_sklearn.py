"""`ml.from_sklearn`: a model that was fitted elsewhere."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.parallel.threads import safe_openmp
from toolbox.registry import Args, Name, Names
from toolbox.registry.ports import ports_of
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.methods import extraction
from toolbox.tools.methods.trees import Trees
from toolbox.tools.ml.learners.boosters import importing
from toolbox.tools.ml.learners.boosters.booster import Booster
from toolbox.tools.ml.learners.boosters.conversion import ForeignBooster, convert_booster
from toolbox.tools.ml.learners.class_weights import weighs_classes
from toolbox.tools.ml.learners.estimator import Estimator
from toolbox.tools.ml.learners.foreign import ForeignEstimator
from toolbox.tools.ml.learners.tree_learner import TreeEstimator
from toolbox.tools.ml.models.cross_fitting import make_and_report_folds, predict_heldout, with_heldout
from toolbox.tools.ml.models.known_records import read_observed
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.records.design import Design
from toolbox.tools.ml.records.records import Records, TableSource
from toolbox.tools.ml.records.target import Target
from toolbox.tools.ml.records.training import Training
from toolbox.values import Deferred, Table
from toolbox.values.table.columns import label_of
from toolbox.values.table.geometry import list_attribute_names


class _Import(Args):
    table: Table
    cv: Scheme | None = None
    column: Name | None = None
    columns: Names | None = None
    categorical: Names | None = None
    classes: list[bool | int | float | str] | None = None


def from_sklearn(estimator: Any, table: Any, **settings: Any) -> SingleModel:
    """A model from a fitted estimator and the table that it was fitted on.

    Random forests, extra trees, histogram boosting, XGBoost and LightGBM run on the fast kernel and can be
    saved. The last two may also be a native Booster. Any other estimator or pipeline is streamed through its
    own `predict`. Both kinds get applicability.

    column: the target column. By default "target", if the table has it.
    columns: the predictors in the estimator's order. By default the names that it was fitted with, or
        else all other columns.
    categorical: predictors whose numbers are codes of categories.
    classes: for XGBoost or LightGBM, the class that each of the numbers 0, 1 and so on stands for. By default
        the target's classes in sorted order, which is checked against the predictions.
    cv: folds, as for `ml.fit`. Their models are clones of the estimator. `ml.score(model=model)` then gives
        the held-out scores.
    """
    with feedback.file_notes_under("ml.from_sklearn", "ml.from_sklearn"):
        given = {"table": table, **settings}
        ports = {name: port for name, port in ports_of(_Import).items() if given.get(name) is not None}
        given |= {name: port.kind.take(given[name]) for name, port in ports.items()}
        return _import_estimator(estimator, _Import.from_given(given, "argument"))


def _import_estimator(estimator: Any, args: _Import) -> SingleModel:
    _check(estimator)
    table, available = args.table, list_attribute_names(args.table)
    column = (
        names.find(args.column, available, "target column")
        if args.column
        else names.match("target", available)
    )
    booster = importing.find_booster(estimator, table[column] if column else None)
    known = (
        booster.list_names(available) if booster else [*map(str, getattr(estimator, "feature_names_in_", ()))]
    )
    count = booster.count if booster else getattr(estimator, "n_features_in_", None)
    source = _read_predictors(args, column, known, count)
    if _is_histogram_boosting(estimator) and estimator.is_categorical_ is not None:
        source.categorical |= set(np.array(source.names)[estimator.is_categorical_].tolist())
    types = importing.match_predictors(booster, source) if booster else table[source.names].dtypes
    classes = _list_classes(estimator, booster, args, column)
    order = sorted(range(len(classes)), key=classes.__getitem__) if booster else range(len(classes))
    target = Target(column or "prediction", tuple(classes[i] for i in order))
    target = target.with_legend(source.described[target.name])
    records, observed = _read_records(source, target)

    given = records.predictors, dict(zip(known or source.names, types, strict=True)), bool(known)
    own = ForeignBooster(booster, *given, order) if booster else ForeignEstimator(estimator, *given)
    own.sums(records.values[:, :2])  # a table that does not suit it should fail now
    if booster and observed is not None and args.classes is None and classes != booster.classes:
        importing.check_class_order(own, records.values, observed, target.classes)
    converted, importance = _convert(own, records.values)
    if isinstance(converted, ForeignBooster):
        feedback.warn(f"This {converted.explain_problem()}")
    settings = {
        "method": booster.method if booster else type(estimator).__name__,
        "estimator": booster.method if booster and booster.is_native else " ".join(repr(estimator).split()),
        "weighs_classes": bool(classes) and weighs_classes(booster or estimator),
    }
    folds = make_and_report_folds(args.cv, records, observed, target)
    model = SingleModel(records, target, observed, settings, converted, importance, folds)
    if folds is None or observed is None:
        return model
    training = Training(records, target, observed).without_table()
    heldout = Deferred(partial(_predict_heldout, own, training, folds, model.has_quantiles))
    return replace(with_heldout(model, heldout), refit_imported=partial(_refit, own, training))


def _read_predictors(args: _Import, column: str | None, known: list[str], count: int | None) -> TableSource:
    if (
        known
        and args.columns
        and [*map(names.simplify_name, known)] != [*map(names.simplify_name, args.columns)]
    ):
        raise ToolboxError(
            f"the estimator was fitted on {names.format_list(known)}. Leave out the setting columns."
        )
    source = TableSource(
        args.table, known or args.columns, args.categorical, column, args.cv.names if args.cv else ()
    )
    if count not in (None, len(source.names)):
        raise ToolboxError(
            f"the estimator takes {count} predictors, but these would be used: "
            f"{names.format_list(source.names)}. List its predictors in order with the setting columns."
        )
    return source


def _list_classes(estimator: Any, booster: Booster | None, args: _Import, column: str | None) -> list[Any]:
    """List the classes in the estimator's order."""
    if args.classes is not None and not (booster and booster.classes):
        raise ToolboxError('"classes" applies only to XGBoost and LightGBM models of classes. Remove it.')
    if booster:
        found = importing.name_classes(booster.classes, args.table[column] if column else None, args.classes)
    else:
        found = getattr(estimator, "classes_", np.empty(0)).tolist()
    return [label if isinstance(label, str) else label_of(label) for label in found]


def _read_records(source: TableSource, target: Target) -> tuple[Records, Floats | None]:
    if source.target is None:
        return source.records(source.find_complete_rows()), None
    observed = read_observed(source.table[source.target], target)[0]
    rows = source.find_complete_rows(observed)
    if target.classes and observed[rows].max() >= len(target.classes):
        raise ToolboxError(
            f'"{source.target}" holds classes that the estimator lacks. Give the table that it was fitted on.'
        )
    design = Design.from_table(source.table, source.target, target.classes)
    return replace(source.records(rows), design=design), observed[rows]


def _check(estimator: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if isinstance(estimator, type) or not hasattr(estimator, "predict"):
        raise ToolboxError("the first argument must be a fitted estimator, with a method predict.")
    try:
        if hasattr(estimator, "__sklearn_tags__"):
            check_is_fitted(estimator)
    except NotFittedError:
        raise ToolboxError(
            f"this {type(estimator).__name__} is not fitted. Fit it first, or use ml.fit."
        ) from None
    if getattr(estimator, "n_outputs_", 1) > 1 or isinstance(getattr(estimator, "classes_", None), list):
        raise ToolboxError("the estimator predicts several targets. Fit one for each.")


def _is_histogram_boosting(estimator: Any) -> bool:
    from sklearn import ensemble

    return type(estimator) in (
        ensemble.HistGradientBoostingClassifier,
        ensemble.HistGradientBoostingRegressor,
    )


def _convert(own: ForeignEstimator, values: Floats) -> tuple[Estimator, Floats]:
    """A subclass may predict in its own way, so only scikit-learn's own classes get the kernel."""
    from sklearn import ensemble

    def adopt(trees: Trees, importance: Floats) -> tuple[Estimator, Floats]:
        return TreeEstimator.from_trees(trees, importance, own.predictors), importance

    estimator = own.estimator
    if isinstance(own, ForeignBooster):
        found = convert_booster(own, values)
        if isinstance(found, TreeEstimator):
            return found, found.importance
        own, estimator = found, estimator.own
    forests = ensemble.RandomForestClassifier, ensemble.RandomForestRegressor
    if type(estimator) in (*forests, ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor):
        trees = [extraction.extract_grove([tree.tree_]) for tree in estimator.estimators_]
        return adopt(*extraction.extract_forest(trees, getattr(estimator, "n_classes_", 1)))
    if _is_histogram_boosting(estimator):
        by_level = () if estimator.is_categorical_ is None else np.flatnonzero(estimator.is_categorical_)
        levels = [p.labels if p.is_text else p.levels for p in (own.predictors[j] for j in by_level)]
        if extraction.knows_only(estimator, levels):
            return adopt(*extraction.extract_boosting(estimator, levels))
        raise ToolboxError(
            "the estimator's categories are not those of the table's complete records. Give the table that "
            "it was fitted on."
        )
    importance = np.asarray(getattr(estimator, "feature_importances_", ()), np.float64)
    return own, importance if len(importance) == len(values) else np.zeros(len(values))


def _refit(own: ForeignEstimator, training: Training, rows: Ints) -> Estimator:
    values = training.records.values[:, rows]
    with safe_openmp():
        fitted = own.refit(values, training.observed[rows])
    return _convert(fitted, values)[0]


def _predict_heldout(own: ForeignEstimator, training: Training, folds: Folds, with_quantiles: bool) -> Floats:
    if isinstance(own, ForeignBooster):
        with safe_openmp():
            importing.check_refit(own, training.records.values, training.observed)
    return predict_heldout(partial(_refit, own, training), "in turn", training, folds, with_quantiles)
