import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox import names
from toolbox.errors import ToolboxError, located
from toolbox.registry import Captions, Only, Suggests, tool
from toolbox.tools.methods.scores import LOSSES
from toolbox.tools.ml.learner import Learner
from toolbox.tools.ml.search import Candidate, Judge, Search, Searched
from toolbox.tools.ml.training import Training
from toolbox.values import Table
from toolbox.values.chart_columns import (
    need_labels,
    need_numbers,
)
from toolbox.values.charts import Panel, Series, chart

Values = Annotated[list[bool | int | float | str | None], Field(min_length=1)]
_GRIDS: dict[str, dict[str, list[Any]]] = {
    "random_forest": {"max_features": [0.33, 0.67, 1.0], "min_samples_leaf": [1, 5, 20]},
    "gradient_boosting": {
        "learning_rate": [0.03, 0.1, 0.3],
        "max_leaf_nodes": [7, 31],
        "min_samples_leaf": [5, 20],
    },
}
_SETTINGS = Suggests(*(name for name in Learner.model_fields if name != "method"))
_MOST_CANDIDATES, _MOST_DRAWN = 10_000, 20


class Tune(Search):
    grid: Annotated[
        Annotated[dict[str, Values], Field(min_length=1)] | None,
        _SETTINGS,
        Captions("setting", "values to try"),
    ] = None
    """The values to try for settings of the learner, such as {min_samples_leaf: [1, 5, 20]}. By default a few
    for the size of the leaves, and for max_features or learning_rate."""
    candidates: Literal["grid", "random"] = "grid"
    """Every combination, as in GridSearchCV; or n_iter of them drawn with seed, as in RandomizedSearchCV."""
    n_iter: Annotated[int, Field(ge=1, le=_MOST_CANDIDATES), Only("candidates", "random")] = 10
    """How many combinations to draw."""

    @model_validator(mode="after")
    def _grid_is_sound(self) -> Self:
        with located('setting "grid"'):
            if twice := [
                name for name in self.grid or () if name in self.model_fields_set or name == "method"
            ]:
                raise ToolboxError(f"{names.quoted(twice)} is fixed by a setting. Give it in one place.")
            for name, values in self._grid().items():
                for value in values:
                    Learner.checked(self.learner_settings() | {name: value})
            count = math.prod(map(len, self._grid().values()))
            if not self._grid() or (self.candidates == "grid" and count > _MOST_CANDIDATES):
                raise ToolboxError(f"it needs 1 to {_MOST_CANDIDATES:,} combinations, or candidates random.")
        return self

    def search(self, judge: Judge) -> tuple[Candidate, Table]:
        import pandas as pd
        from sklearn.model_selection import ParameterGrid, ParameterSampler

        combinations = ParameterGrid(self._grid())
        if self.candidates == "random":
            count = min(self.n_iter, len(combinations))
            combinations = ParameterSampler(self._grid(), count, random_state=self.seed)
        tried, columns = list(combinations), tuple(range(len(judge.training.records.names)))
        candidates = [Candidate(Learner.of(self.learner_settings() | each), columns) for each in tried]
        for candidate in candidates if "max_bins" in self._grid() else ():
            candidate.learner.check(judge.training.records)
        mean, sd = judge(candidates).T
        order = np.argsort(-judge.sign * mean, kind="stable")
        trials = pd.DataFrame(tried).assign(**{judge.scoring: mean, "sd": sd, "rank": np.argsort(order) + 1})
        _best_trials.attach(trials, settings=list(self._grid()), scoring=judge.scoring)
        return candidates[order[0]], trials

    def described(self, chosen: Candidate, training: Training) -> str:
        return f"Chosen: {', '.join(f'{name} {getattr(chosen.learner, name)}' for name in self._grid())}."

    def _grid(self) -> dict[str, Any]:
        return self.grid or {k: v for k, v in _GRIDS[self.method].items() if k not in self.model_fields_set}


@tool(
    "ml.tune",
    Tune,
    foresee=lambda args: args.foreseen(keeps_predictors=True),
    keywords=["hyperparameters", "grid search"],
)
def tune(args: Tune) -> Searched:
    """Fit a model with the settings that score best on the folds.

    The candidates, their scores and the choice equal those of scikit-learn's searches.
    """
    return args.outputs()


@chart("ml.tune")
def _best_trials(table: Table, settings: list[str], scoring: str) -> list[Panel]:
    found = need_numbers(table, scoring)
    best = np.argsort(found if scoring in LOSSES else -found, kind="stable")[:_MOST_DRAWN]
    settings = [name for name in settings if name in table] or settings
    values = [_spell_setting(table, name) for name in settings]
    series = [Series(x=[", ".join(each[i] for each in values) for i in best], y=found[best].tolist())]
    return [
        Panel(style="dots", series=series, x_label=", ".join(settings), y_label=f"{scoring} (optimistic)")
    ]


def _spell_setting(table: Table, name: str) -> list[str]:
    """Among shares, 1.0 means all, and 1 would mean one."""
    labels = need_labels(table, name)
    has_shares = any(label.startswith("0.") for label in labels) and table[name].dtype.kind == "f"
    return ["1.0" if has_shares and label == "1" else label for label in labels]
