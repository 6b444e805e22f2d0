"""Matches a booster with the table that it was fitted on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.tools.ml.learners.boosters.booster import Booster
from toolbox.tools.ml.learners.boosters.conversion import ForeignBooster
from toolbox.tools.ml.learners.boosters.lightgbm_booster import LightGBM
from toolbox.tools.ml.learners.boosters.xgboost_booster import XGBoost
from toolbox.tools.ml.learners.estimator import Estimator
from toolbox.tools.ml.records.records import TableSource
from toolbox.values.table.columns import Label, as_labels, as_numbers

_KINDS: dict[str, type[Booster]] = {
    "xgboost.core": XGBoost,
    "xgboost.sklearn": XGBoost,
    "lightgbm.basic": LightGBM,
    "lightgbm.sklearn": LightGBM,
}


def find_booster(estimator: Any, target: Any) -> Booster | None:
    """Recognise a library's own class. A user's subclass may predict in its own way, so it is not taken."""
    kind = _KINDS.get(type(estimator).__module__)
    if kind is None:
        return None
    numbers = None if target is None else as_numbers(target)
    booster = kind(estimator, numbers is not None and bool(((numbers > 0) & (numbers < 1)).any()))
    booster.check()
    return booster


def match_predictors(booster: Booster, source: TableSource) -> list[Any]:
    """Mark the booster's categorical predictors in the source, and return the type in which it takes each."""
    import pandas as pd

    categories = booster.find_categories(source.table[source.names])
    source.categorical |= {source.names[j] for j in (*categories, *booster.list_categorical())}
    for j, (name, labels) in enumerate(zip(source.names, source.labels, strict=True)):
        known = pd.Series(categories.get(j, [0]))
        if (labels is None) != (as_numbers(known) is not None) or (
            labels and not set(labels) & set(as_labels(known)[1])
        ):
            what = f"the categories {names.format_list(known, 4)}" if j in categories else "numbers"
            raise ToolboxError(
                f'the booster was fitted on {what} in "{name}", but the table holds '
                f"{names.format_list(labels, 4) if labels else 'numbers'}. Give the table that it was "
                "fitted on."
            )
    return [
        pd.CategoricalDtype(categories[j]) if j in categories else np.dtype(np.float64)
        for j in range(len(source.names))
    ]


def name_classes(own: list[Any], column: Any, given: Sequence[Label] | None) -> list[Any]:
    """Give the table's label for each of a booster's classes, which it may know only by number."""
    found = [] if column is None else as_labels(column)[1]
    if given is not None:
        if len(given) != len(own) or len({*map(str, given)}) != len(own):
            raise ToolboxError(
                f'"classes" must list the booster\'s {len(own)} classes, each once. Correct it.'
            )
        labels = [{str(label): label for label in found}.get(str(label), label) for label in given]
        return labels if len({isinstance(label, str) for label in labels}) == 1 else [*map(str, labels)]
    if not own or own != list(range(len(own))) or set(found) <= set(own):
        return own
    if len(found) != len(own):
        raise ToolboxError(
            f'the booster has {len(own)} classes, numbered from 0, but "{column.name}" holds {len(found):,} '
            f"({names.format_list(found, 4)}). List what each number stands for in the setting classes."
        )
    return found


def check_class_order(own: Estimator, values: Floats, observed: Floats, labels: Sequence[Label]) -> None:
    """Refuse labels that were paired with the booster's numbers, if it predicts another pairing better."""
    from scipy.optimize import linear_sum_assignment

    response, positions = own.response(own.sums(values)), observed.astype(np.int64)
    sums = np.array([np.bincount(positions, row, len(labels)) for row in response])
    means = sums / np.bincount(positions, minlength=len(labels)).clip(1)
    rows, best = linear_sum_assignment(means, maximize=True)
    if means[rows, best].sum() > np.trace(means) + 1e-9:
        raise ToolboxError(
            "the booster did not number its classes in sorted order. Its predictions suggest "
            f"{names.format_list([labels[i] for i in best], len(labels))}. List them in the order of their "
            "numbers in the setting classes."
        )
    feedback.note(f"The booster's classes, numbered from 0, are {names.format_list(labels)}.")


def check_refit(own: ForeignBooster, values: Floats, observed: Floats) -> None:
    """Scores from folds describe a booster only if its settings and the table give that booster again."""
    ours, again = (each.response(each.sums(values)) for each in (own, own.refit(values, observed)))
    truth = observed == np.arange(len(own.order))[:, None] if own.order else observed
    if len(again) != len(ours) or np.linalg.norm(again - ours) <= np.linalg.norm(truth - ours) / 2:
        return
    if own.estimator.may_lack_settings:
        raise ToolboxError(
            f"this {own.estimator.method} came from a file that does not keep its settings, so its folds "
            "cannot be fitted. Set them on it again, or import it without a cv."
        )
    feedback.warn(
        f"With this table, the settings of the {own.estimator.method} give another model than the imported "
        "one, and the folds score that other one. It may have had other records, sample weights or a custom "
        "objective."
    )
