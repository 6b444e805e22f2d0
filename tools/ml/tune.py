import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Captions, Only, Suggests, tool
from toolbox.tools.methods.scores import LOSSES
from toolbox.tools.ml.learners.fitting import check_training
from toolbox.tools.ml.learners.losses import find_loss_for_values
from toolbox.tools.ml.learners.registry import load_learners
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.models.search import Candidate, CandidateScorer, Search, Searched
from toolbox.tools.ml.records.training import Training
from toolbox.values import Table
from toolbox.values.table.chart_columns import (
    require_labels,
    require_numbers,
)
from toolbox.values.table.charts import Panel, Series, declare_chart, tell_subset

Values = Annotated[list[bool | int | float | str | None], Field(min_length=1)]
_MOST_CANDIDATES, _MOST_DRAWN = 10_000, 20


class _SuggestsSettings:
    """Suggests the settings of all learners. Plug-ins may add some after this module is imported."""

    def __get_pydantic_json_schema__(self, core: Any, handler: Any) -> dict[str, Any]:
        settings = dict.fromkeys(name for each in load_learners().values() for name in each.model_fields)
        return Suggests(*settings).__get_pydantic_json_schema__(core, handler)


class Tune(Search):
    grid: Annotated[
        Annotated[dict[str, Values], Field(min_length=1)] | None,
        _SuggestsSettings(),
        Captions("setting", "values to try"),
    ] = None
    """The values to try for each setting of the learner, such as {min_samples_leaf: [1, 5, 20]}. The default
    is a few for the size of the leaves and for max_features or learning_rate, or for a gam's alpha and
    n_knots."""
    candidates: Literal["grid", "random"] = "grid"
    """Which combinations of the grid are tried: all of them, as in GridSearchCV, or n_iter that are drawn
    with seed, as in RandomizedSearchCV."""
    n_iter: Annotated[int, Field(ge=1, le=_MOST_CANDIDATES), Only("candidates", "random")] = 10
    """How many combinations of the grid are drawn."""

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        with locate_errors('setting "grid"'):
            if twice := [
                name for name in self.grid or () if name in self.model_fields_set or name == "method"
            ]:
                raise ToolboxError(f"{names.quote_names(twice)} is fixed by a setting. Give it in one place.")
            for name, values in self._make_grid().items():
                for value in values:
                    self.make_learner({name: value})
            if not self.grid and not self.learner_class.default_grid:
                raise ToolboxError(f"{self.method} has no default grid. Give the values to try.")
            count = math.prod(map(len, self._make_grid().values()))
            if not self._make_grid() or (self.candidates == "grid" and count > _MOST_CANDIDATES):
                raise ToolboxError(f"it needs 1 to {_MOST_CANDIDATES:,} combinations, or candidates random.")
        return self

    def expects_values(self) -> bool:
        tried = (self.make_learner({"loss": loss}) for loss in self._make_grid().get("loss", ()))
        transforms = self._make_grid().get("transform", ())
        return super().expects_values() or any(map(find_loss_for_values, tried)) or any(transforms)

    def search(self, scorer: CandidateScorer) -> tuple[Candidate, Table]:
        import pandas as pd
        from sklearn.model_selection import ParameterGrid, ParameterSampler

        combinations = ParameterGrid(self._make_grid())
        if self.candidates == "random":
            count = min(self.n_iter, len(combinations))
            combinations = ParameterSampler(self._make_grid(), count, random_state=self.seed)
        tried, columns = list(combinations), tuple(range(len(scorer.training.records.names)))
        candidates = [Candidate(self.make_learner(each), columns) for each in tried]
        with feedback.silence_notes():  # The warnings about these records were given before the search.
            for candidate in candidates:
                check_training(candidate.learner, scorer.training)
        mean, sd = scorer(candidates).T
        order = np.argsort(-scorer.sign * mean, kind="stable")
        trials = pd.DataFrame(tried).assign(**{scorer.scoring: mean, "sd": sd, "rank": np.argsort(order) + 1})
        _chart_best_trials.attach(trials, settings=list(self._make_grid()), scoring=scorer.scoring)
        return candidates[order[0]], trials

    def describe_choice(self, chosen: Candidate, training: Training) -> str:
        return (
            f"Chosen: {', '.join(f'{name} {getattr(chosen.learner, name)}' for name in self._make_grid())}."
        )

    def _make_grid(self) -> dict[str, Any]:
        usual = self.learner_class.default_grid
        return self.grid or {name: usual[name] for name in usual if name not in self.model_fields_set}


@tool(
    "ml.tune",
    Tune,
    foresee=lambda args: args.foresee_outputs(keeps_predictors=True),
    keywords=["hyperparameters", "grid search"],
)
def tune(args: Tune, *, model: SingleModel | None = None, trials: Table | None = None) -> Searched:
    """Fit a model with the settings that score best on the folds.

    The candidates, their scores and the choice equal those of scikit-learn's searches.
    """
    return args.outputs(model, trials)


@declare_chart("ml.tune")
def _chart_best_trials(table: Table, settings: list[str], scoring: str) -> list[Panel]:
    found = require_numbers(table, scoring)
    best = np.argsort(found if scoring in LOSSES else -found, kind="stable")[:_MOST_DRAWN]
    settings = [name for name in settings if name in table] or settings
    values = [_spell_setting(table, name) for name in settings]
    series = [Series(x=[", ".join(each[i] for each in values) for i in best], y=found[best].tolist())]
    note, y_label = tell_subset(len(best), len(found), "trials", "best"), f"{scoring} (optimistic)"
    return [Panel(style="dots", series=series, x_label=", ".join(settings), y_label=y_label, note=note)]


def _spell_setting(table: Table, name: str) -> list[str]:
    """Among shares, 1.0 means all, and 1 would mean one."""
    labels = require_labels(table, name)
    has_shares = any(label.startswith("0.") for label in labels) and table[name].dtype.kind == "f"
    return ["1.0" if has_shares and label == "1" else label for label in labels]
