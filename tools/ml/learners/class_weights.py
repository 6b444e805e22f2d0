"""Whether an imported estimator was told to weigh classes otherwise than its records do."""

from collections.abc import Iterator, Mapping
from typing import Any

# The names of scikit-learn, then those of CatBoost, LightGBM, XGBoost and imbalanced-learn.
_BY_CLASS = "class_weight", "class_weights"
_NEUTRAL = {
    "priors": None, "class_prior": None, "fit_prior": True, "auto_class_weights": None,
    "is_unbalance": False, "scale_pos_weight": 1, "sampling_strategy": None,
}  # fmt: skip


def weighs_classes(estimator: Any) -> bool:
    """From its parameters, and those of all estimators that it wraps."""
    waiting, seen = [estimator], set()
    while waiting:
        each = waiting.pop()
        each = getattr(each, "best_estimator_", each)  # A search may have chosen other weights, or none.
        if id(each) in seen:
            continue
        seen.add(id(each))
        parameters = (
            each.get_params(deep=False) if hasattr(each, "get_params") else getattr(each, "__dict__", {})
        )
        if any(_is_weighting(name, value) for name, value in parameters.items()):
            return True
        if steps := parameters.get("steps") if hasattr(each, "named_steps") else None:
            # An estimator that only selects or transforms predictors shifts no probability.
            parameters = [steps[-1], *(step for _, step in steps if hasattr(step, "fit_resample"))]
        waiting += _find_estimators(parameters)
    return False


def _is_weighting(name: str, value: Any) -> bool:
    if value is None:
        return False
    if name in _BY_CLASS:
        weights = value.values() if isinstance(value, Mapping) else value  # A class that is not listed has 1.
        return isinstance(value, str) or any(weight != 1 for weight in weights)
    return name in _NEUTRAL and (_NEUTRAL[name] is None or value != _NEUTRAL[name])


def _find_estimators(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _find_estimators(item)
    elif not isinstance(value, type) and (hasattr(value, "fit") or hasattr(value, "predict")):
        yield value
