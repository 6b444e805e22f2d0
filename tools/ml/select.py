from functools import partial
from itertools import combinations
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.parallel import spread
from toolbox.registry import tool
from toolbox.tools.methods.inspection import draw_shuffles
from toolbox.tools.ml.learners.fitting import refit
from toolbox.tools.ml.learners.protocol import Learner
from toolbox.tools.ml.models.cross_fitting import choose_how_fits_run, predict_rows_from
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.models.search import Candidate, CandidateScorer, Search, Searched
from toolbox.tools.ml.records.training import Training
from toolbox.values import Table
from toolbox.values.table.chart_columns import (
    make_series,
    require_labels,
    require_numbers,
    sort_along,
)
from toolbox.values.table.charts import Panel, declare_chart

Columns = tuple[int, ...]
_MOST_FOR_PAIRS, _SHUFFLES = 100, 3


class Select(Search):
    usual_rounds: ClassVar[int] = 4
    order: Literal["pairs", "importance"] = "pairs"
    """The order in which predictors are added. pairs starts from the best pair and adds the best predictor
    while the score improves, as CAST's ffs does. importance follows their held-out permutation importance,
    which takes far fewer fits."""
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.01
    """The smallest set of predictors is kept whose score is within this share of the best score."""

    def search(self, scorer: CandidateScorer) -> tuple[Candidate, Table]:
        import pandas as pd

        learner, predictors = self.make_learner(), scorer.training.records.names
        tried: dict[Columns, Floats] = {}

        def best_of(sets: list[Columns]) -> Columns:
            found = scorer([Candidate(learner, tuple(sorted(columns))) for columns in sets])
            tried.update(zip(sets, found, strict=True))
            return sets[int(np.argmax(scorer.sign * found[:, 0]))]

        def merit(columns: Columns) -> float:
            return float(scorer.sign * tried[columns][0])

        if self.order == "importance" or len(predictors) == 1:
            ranked = _rank_by_importance(scorer, learner)
            best_of(path := [ranked[: i + 1] for i in range(len(ranked))])
        else:
            path = _select_forward(len(predictors), best_of, merit)
        best = max(map(merit, path))
        chosen = next(columns for columns in path if merit(columns) >= best - self.tolerance * abs(best))
        trials = pd.DataFrame(
            {
                "predictors": ", ".join(predictors[j] for j in columns),
                "count": len(columns),
                scorer.scoring: mean,
                "sd": sd,
                "on_path": columns in path,
                "chosen": columns == chosen,
            }
            for columns, (mean, sd) in tried.items()
        )
        return Candidate(learner, tuple(sorted(chosen))), _chart_path.attach(trials, scoring=scorer.scoring)

    def describe_choice(self, chosen: Candidate, training: Training) -> str:
        predictors = training.records.names
        dropped = [name for j, name in enumerate(predictors) if j not in chosen.columns]
        kept = names.format_list((predictors[j] for j in chosen.columns), 30)
        return f"Selected: {kept}. Dropped: {names.format_list(dropped, 30) or 'none'}."


@tool(
    "ml.select",
    Select,
    foresee=lambda args: args.foresee_outputs(keeps_predictors=False),
    keywords=["feature selection", "variable selection"],
)
def select(args: Select, *, model: SingleModel | None = None, trials: Table | None = None) -> Searched:
    """Fit a model on the fewest predictors that score about as well as the best set.

    The predictors are chosen by forward selection. With spatial folds, this drops predictors that only tell
    the model where a record lies.
    """
    return args.outputs(model, trials)


def _select_forward(count: int, best_of: Any, merit: Any) -> list[Columns]:
    if count > _MOST_FOR_PAIRS:
        raise ToolboxError(
            f"{count} predictors make {count * (count - 1) // 2:,} pairs. Set order to importance."
        )
    pair = best_of(list(combinations(range(count), 2)))
    path = [best_of([pair[:1], pair[1:]]), pair]
    while len(path[-1]) < count and (len(path) == 2 or merit(path[-1]) > merit(path[-2])):
        path.append(best_of([(*path[-1], j) for j in range(count) if j not in path[-1]]))
    return path


def _rank_by_importance(scorer: CandidateScorer, learner: Learner[Any]) -> Columns:
    """Rank on held-out records, because the learner's own importance favours what it can memorise."""
    folds = range(len(scorer.folds))
    found = spread(partial(_score_shuffled, scorer, learner), folds, choose_how_fits_run(learner))
    merits = np.nansum(list(feedback.track_progress(found, "Ranking predictors", len(folds))), axis=0)
    return tuple(np.argsort(scorer.sign * merits, kind="stable").tolist())


def _score_shuffled(scorer: CandidateScorer, learner: Learner[Any], fold: int) -> list[float]:
    """Score with each predictor shuffled. Its values come from all folds, as in one they may hardly vary."""
    training = scorer.training
    train, test = scorer.folds.pair(fold, len(training.records))
    predict, values = (
        predict_rows_from(partial(refit, learner, training), training, train),
        training.records.values,
    )
    rows, others = np.tile(test, _SHUFFLES), draw_shuffles(values.shape[1], _SHUFFLES, 0)[:, test].ravel()
    found = []
    for j in range(len(values)):
        changed = values[:, rows]
        changed[j] = values[j, others]
        found.append(scorer.score(predict(changed), rows))
    return found


@declare_chart("ml.select")
def _chart_path(table: Table, scoring: str) -> list[Panel]:
    """Each step is named by the predictors that it adds."""
    path, counts = sort_along(table[require_numbers(table, "on_path") > 0], "count")
    sets = [text.split(", ") for text in require_labels(path, "predictors")]
    steps = [
        "+ " + ", ".join(name for name in after if name not in before)
        for before, after in zip([[], *sets], sets, strict=False)
    ]
    kept: Any = np.compress(require_numbers(path, "chosen") > 0, counts) if "chosen" in path else []
    title = f"The first {kept[0]:.0f} are kept" if len(kept) else ""
    series = make_series(path, steps, {scoring: ""})
    return [Panel(style="lines", series=series, y_label=f"{scoring} (optimistic)", title=title)]
