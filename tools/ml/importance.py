from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Captions, Name, Names, NamesOf, Outline, Outputs, tool
from toolbox.registry.tool import Foresight
from toolbox.tools.methods import scores
from toolbox.tools.ml.explaining.shuffling import Shuffler
from toolbox.tools.ml.models.cross_fitting import find_refitting
from toolbox.tools.ml.models.cutoff import warn_if_cut_at_half
from toolbox.tools.ml.models.known_records import LabelledRecords, ScoringArgs, check_scoring
from toolbox.tools.ml.models.tables import make_importance_table
from toolbox.tools.ml.records.training import Training
from toolbox.values import Table
from toolbox.values.table.columns import rename_clashing

_SHOWN = {
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "AUC",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
}
_LOPSIDED = 0.9


class Importance(ScoringArgs):
    n_repeats: Annotated[int, Field(ge=1)] = 5
    """How many times each predictor is shuffled."""
    random_state: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """The seed of the random shuffles."""
    scoring: Literal["accuracy", "balanced_accuracy", "roc_auc", "brier", "r2", "rmse", "mae"] | None = None
    """The score whose loss is measured. For brier, rmse and mae it is the error that is gained. The default
    is r2 for values and accuracy for classes, but roc_auc against a background, or where one class has over
    90% of the records."""
    groups: Annotated[
        dict[Name, Annotated[Names, NamesOf("model")]] | None, Captions("group", "predictors")
    ] = None
    """Groups of predictors that are shuffled together, each under a name of your choice. The other predictors
    are shuffled one by one."""


class Importances(Outputs):
    importance: Table
    """One row with the mean loss for each predictor, headed by the name of the score. Its picture has ranked
    bars with their spread."""
    sd: Table
    """One row with the standard deviation over the shuffles."""
    repeats: Table
    """A row for each shuffle, numbered from 0 in the column repeat."""


def _foresee(args: Importance) -> Foresight:
    args.foresee_columns()
    if args.model.names:
        _group_predictors(args.groups or {}, args.model.names)
    return dict.fromkeys(Importances.model_fields, Outline())


@tool(
    "ml.importance", Importance, foresee=_foresee, keywords=["variable importance", "permutation", "explain"]
)
def importance(args: Importance) -> Importances:
    """Measure how much worse the model predicts when each predictor is shuffled.

    Without a table, a model with a cv is fitted again on each fold, and the records that the fold holds out
    are shuffled. With neither, the tool uses the training records, which overstates the importance of
    predictors that the model overfits. A model per class gets a row for each class.

    Example:
        >>> import numpy as np
        >>> from toolbox.tools import ml
        >>> height, noise = np.random.default_rng(0).random((2, 20, 20))
        >>> model = ml.fit(predictors={"height": height, "noise": noise}, target=10 * height).model
        >>> ml.importance(model=model).importance.iloc[0].idxmax()
        'height'
    """
    import pandas as pd

    labelled = list(args.read_labelled())
    needs_cutoff = args.model.first_member.needs_cutoff
    for_classes = "roc_auc" if needs_cutoff or any(map(_is_lopsided, labelled)) else "accuracy"
    if needs_cutoff:
        warn_if_cut_at_half(args.scoring)
    scoring = check_scoring(args.scoring, bool(args.model.classes), for_classes, "r2")
    groups, losses = _group_predictors(args.groups or {}, args.model.names), {}
    for data in labelled:
        losses[data.label], is_held_out = _compute_losses(data, list(groups.values()), scoring, args)
    label = f"{'increase' if scoring in scores.LOSSES else 'decrease'} in {_SHOWN.get(scoring, scoring)}"
    where = " within the held-out folds" if is_held_out else ""
    feedback.note(f"Importance: the {label}, over {names.format_count(args.n_repeats, 'shuffle')}{where}.")

    def number_repeats(loss: Floats) -> Table:
        table = pd.DataFrame(loss, columns=list(groups)).rename(columns=rename_clashing(groups, ["repeat"]))
        return table.rename_axis("repeat").reset_index()

    means, spreads = ({c: of(loss, axis=0) for c, loss in losses.items()} for of in (np.mean, np.std))
    table = make_importance_table(args.model, list(groups), means, f"{label} when shuffled", spreads)
    return Importances(
        importance=table.rename_axis(columns=label),
        sd=args.model.join_tables(
            {c: pd.DataFrame([spread], columns=list(groups)) for c, spread in spreads.items()}
        ),
        repeats=args.model.join_tables({c: number_repeats(loss) for c, loss in losses.items()}),
    )


def _is_lopsided(data: LabelledRecords) -> bool:
    """Tell whether one class is so common that accuracy hardly depends on any predictor."""
    if not data.classes or (not data.model.trees.has_probability):
        return False
    return bool(np.bincount(data.observed.astype(np.int64)).max() > _LOPSIDED * len(data.observed))


def _group_predictors(given: dict[str, list[str]], predictors: Sequence[str]) -> dict[str, list[int]]:
    """List the positions of each group's predictors. Groups are in the order of their first predictor."""
    with locate_errors('setting "groups"'):
        groups = {
            name: [predictors.index(names.find(member, predictors, "predictor")) for member in members]
            for name, members in given.items()
        }
        alone = {name: [j] for j, name in enumerate(predictors) if not any(j in g for g in groups.values())}
        if bad := [name for name, members in groups.items() if name in alone or not members]:
            raise ToolboxError(
                f"the group {names.quote_names(bad)} is empty, or has the name of a predictor outside it."
            )
    return dict(sorted((groups | alone).items(), key=lambda item: min(item[1])))


def _compute_losses(
    data: LabelledRecords, groups: list[list[int]], scoring: str, args: Importance
) -> tuple[Floats, bool]:
    """Compute the loss of score as (repeat, group), and tell whether it is from the model's folds."""
    shuffler = Shuffler(data.model, groups, scoring, args.n_repeats, args.random_state)
    model, refitting = data.model, None
    if args.table is None and model.folds:
        training = Training(model.records, model.target, data.observed).without_table()
        refitting = find_refitting(model, training)
    if refitting and model.folds:
        found = shuffler.score_folds(refitting, training, model.folds)
    else:
        data.warn_if_learnt_from("predictors that it overfits look important")
        found = shuffler.score_records(data.values, data.observed)
    if np.isnan(found[0]):
        raise ToolboxError(
            f"{scoring} is not defined on these records: there is only one, or one class. Add more."
        )
    return (found[0] - found[1:]).reshape(len(groups), -1).T, refitting is not None
