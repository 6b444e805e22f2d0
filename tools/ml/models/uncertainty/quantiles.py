"""The settings that ask a forest for quantiles, and the models that can give them."""

from numbers import Real
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from toolbox.errors import ToolboxError
from toolbox.tools.methods.uncertainty.quantile_forest import MOST_TREES
from toolbox.tools.ml.models.model import Model

EXCEEDANCE = "exceedance"


def _tidy(level: float) -> float:
    """Remove the digits that float32, or arithmetic such as 3 * 0.05, has added. They would be in a name."""
    is_single = 0 < level < 1 and float(np.float32(level)) == level
    return float(str(np.float32(level))) if is_single else round(level, 12)


def _check_levels(given: list[float]) -> list[float]:
    """Keep the order, and each level once."""
    levels = list(map(_tidy, given))
    if wrong := [level for level in levels if not 0 < level < 1]:
        are_percents = max(levels) > 1 and all(1 <= level < 100 for level in levels)
        meant = [level / 100 for level in levels] if are_percents else [0.05, 0.5, 0.95]
        raise ValueError(
            f"a quantile is a share above 0 and below 1, unlike {wrong[0]:g}. Write "
            f"{'them as' if are_percents else 'for example'} [{', '.join(f'{level:g}' for level in meant)}]"
        )
    return list(dict.fromkeys(levels))


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, Real) else given


Levels = Annotated[list[float], Field(min_length=1), BeforeValidator(_as_list), AfterValidator(_check_levels)]


def list_names(levels: list[float] | None, limit: float | None) -> list[str]:
    """Name the layers or columns: the quantiles, and then the chance of passing the limit."""
    return [f"q_{np.format_float_positional(level)}" for level in levels or ()] + (
        [] if limit is None else [EXCEEDANCE]
    )


def check_has_quantiles(model: Model, setting: str) -> None:
    member, need = model.first_member, f'the setting "{setting}" needs'
    if model.classes:
        raise ToolboxError(
            f'{need} a model of values, but "{model.target.name}" holds classes, which have no quantiles. '
            "Use the probabilities of the classes, or fit with task: values if they are amounts."
        )
    if member.trees.forest is None:
        raise ToolboxError(
            f"{need} a forest, whose leaves hold the training records, but this model is a "
            f"{member.settings.get('method')}. Fit with method: random_forest or extra_trees, or use the "
            "setting interval, which works with every method."
        )
    if member.observed is None:
        raise ToolboxError(
            f"{need} the target of the training records, and the model was imported without it. Import it "
            "again, and name the target with the argument column."
        )
    if not member.has_quantiles:
        raise ToolboxError(f"{need} a forest of at most {MOST_TREES:,} trees. Lower n_estimators.")
