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
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.methods import extraction
from toolbox.tools.methods.trees import Trees
from toolbox.tools.ml.learners.class_weights import weighs_classes
from toolbox.tools.ml.learners.estimator import Estimator
from toolbox.tools.ml.learners.foreign import ForeignEstimator
from toolbox.tools.ml.learners.tree_learner import TreeEstimator
from toolbox.tools.ml.models.cross_fitting import make_and_report_folds, predict_heldout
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


def from_sklearn(estimator: Any, table: Any, **settings: Any) -> SingleModel:
    """A model from a fitted estimator and the table that it was fitted on.

    Random forests, extra trees and histogram boosting run on the fast kernel and can be saved. Any other
    estimator or pipeline is streamed through its own `predict`. Both get applicability.

    column: the target column. By default "target", if the table has it.
    columns: the predictors in the estimator's order. By default the names that it was fitted with, or
        else all other columns.
    categorical: predictors whose numbers are codes of categories.
    cv: folds, as for `ml.fit`. Their models are clones of the estimator.
    """
    with feedback.file_notes_under("ml.from_sklearn", "ml.from_sklearn"):
        given = {"table": table, **settings}
        ports = {name: port for name, port in ports_of(_Import).items() if given.get(name) is not None}
        given |= {name: port.kind.take(given[name]) for name, port in ports.items()}
        return _import_estimator(estimator, _Import.from_given(given, "argument"))


def _import_estimator(estimator: Any, args: _Import) -> SingleModel:
    _check(estimator)
    available = list_attribute_names(args.table)
    column = (
        names.find(args.column, available, "target column")
        if args.column
        else names.match("target", available)
    )
    known = [str(name) for name in getattr(estimator, "feature_names_in_", ())]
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
    if len(source.names) != getattr(estimator, "n_features_in_", len(source.names)):
        raise ToolboxError(
            f"the estimator takes {estimator.n_features_in_} predictors, but these would be used: "
            f"{names.format_list(source.names)}. List its predictors in order with the setting columns."
        )
    if _is_booster(estimator) and estimator.is_categorical_ is not None:
        source.categorical |= set(np.array(source.names)[estimator.is_categorical_].tolist())
    classes = getattr(estimator, "classes_", np.empty(0)).tolist()
    target = Target(column or "prediction", tuple(c if isinstance(c, str) else label_of(c) for c in classes))
    target = target.with_legend(source.described[target.name])
    observed = read_observed(args.table[column], target)[0] if column else None
    rows = source.find_complete_rows(observed)
    records, observed = source.records(rows), None if observed is None else observed[rows]
    if column:
        records = replace(records, design=Design.from_table(args.table, column, target.classes))
    if observed is not None and classes and observed.max() >= len(classes):
        raise ToolboxError(
            f'"{column}" holds classes that the estimator lacks. Give the table that it was fitted on.'
        )

    dtypes = dict(zip(known or source.names, args.table[source.names].dtypes, strict=True))
    own = ForeignEstimator(estimator, records.predictors, dtypes, takes_table=bool(known))
    own.sums(records.values[:, :2])  # a table that does not suit it should fail now
    converted, importance = _convert(own, records)
    folds = make_and_report_folds(args.cv, records, observed, target)
    heldout = None
    if folds and observed is not None:
        training = Training(records, target, observed).without_table()
        heldout = Deferred(
            partial(predict_heldout, partial(_refit, own, training), "in turn", training, folds)
        )
    settings = {
        "method": type(estimator).__name__,
        "estimator": " ".join(repr(estimator).split()),
        "weighs_classes": bool(classes) and weighs_classes(estimator),
    }
    return SingleModel(records, target, observed, settings, converted, importance, folds, heldout)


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


def _is_booster(estimator: Any) -> bool:
    from sklearn import ensemble

    return type(estimator) in (
        ensemble.HistGradientBoostingClassifier,
        ensemble.HistGradientBoostingRegressor,
    )


def _convert(own: ForeignEstimator, records: Records) -> tuple[Estimator, Floats]:
    """A subclass may predict in its own way, so only scikit-learn's own classes get the kernel."""
    from sklearn import ensemble

    def adopt(trees: Trees, importance: Floats) -> tuple[Estimator, Floats]:
        return TreeEstimator.from_trees(trees, importance, records.predictors), importance

    estimator = own.estimator
    forests = ensemble.RandomForestClassifier, ensemble.RandomForestRegressor
    if type(estimator) in (*forests, ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor):
        trees = [extraction.extract_grove([tree.tree_]) for tree in estimator.estimators_]
        return adopt(*extraction.extract_forest(trees, getattr(estimator, "n_classes_", 1)))
    if _is_booster(estimator):
        by_level = () if estimator.is_categorical_ is None else np.flatnonzero(estimator.is_categorical_)
        levels = [p.labels if p.is_text else p.levels for p in (records.predictors[j] for j in by_level)]
        if extraction.knows_only(estimator, levels):
            return adopt(*extraction.extract_boosting(estimator, levels))
        raise ToolboxError(
            "the estimator's categories are not those of the table's complete records. Give the table that "
            "it was fitted on."
        )
    importance = np.asarray(getattr(estimator, "feature_importances_", ()), np.float64)
    return own, importance if len(importance) == len(records.names) else np.zeros(len(records.names))


def _refit(own: ForeignEstimator, training: Training, rows: Ints) -> Estimator:
    from sklearn.base import clone

    records, target, observed = training
    y = own.estimator.classes_[observed[rows].astype(np.int64)] if target.classes else observed[rows]
    with safe_openmp():
        fitted = clone(own.estimator).fit(own.inputs(records.values[:, rows]), y)
    return _convert(replace(own, estimator=fitted), records)[0]
