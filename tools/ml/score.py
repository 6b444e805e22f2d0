import numpy as np

from toolbox.registry import Outline, Outputs, tool
from toolbox.registry.tool import Foresight
from toolbox.spatial.places import Places
from toolbox.tools.ml.applicability.new_data import run_over_rows
from toolbox.tools.ml.models import validation
from toolbox.tools.ml.models.known_records import LabelledRecords, ScoringArgs
from toolbox.tools.ml.models.validation import HeldOutPredictions
from toolbox.tools.ml.records.design import Design
from toolbox.values import Table


class Score(ScoringArgs):
    table: Table
    """Independent records, with the predictors and the target."""


class Scored(Outputs):
    scores: Table
    """The row pooled, with a column for each metric, n, and missing: the records without a prediction."""
    heldout: Table
    """A row for each scored record, with observed, prediction and probabilities."""
    confusion: Table | None = None
    """For classes: a row for each observed class, with the counts of each predicted one."""


def _foresee(args: Score) -> Foresight:
    args.foresee_columns()
    return dict.fromkeys(validation.OUTPUTS, Outline())


@tool(
    "ml.score",
    Score,
    foresee=_foresee,
    keywords=["accuracy", "validation", "confusion matrix", "RMSE", "evaluate"],
)
def score(args: Score) -> Scored:
    """Score a model on an independent table, with the metrics of cross-validation.

    A record that gets no prediction is counted, and enters no metric.
    """
    predictions = {data.label: predict_labelled(data, args.table) for data in args.read_labelled()}
    return Scored(**validation.make_outputs(args.model, lambda: predictions))


def predict_labelled(data: LabelledRecords, table: Table) -> HeldOutPredictions:
    data.warn_if_learnt_from("the errors are too low")
    model, places = data.model, Places.of(table)
    design = (
        Design.from_table(table, data.column, model.target.labels or data.classes)
        if data.label is None
        else Design()
    )
    sums = np.hstack(
        run_over_rows(len(data.rows), lambda rows: model.sums(data.values[:, rows]), "Predicting")
    )
    response, winner = model.response(sums), model.pick_winner(sums)
    return HeldOutPredictions(
        model,
        data.classes,
        data.observed,
        response,
        winner,
        data.rows,
        places and places[data.rows],
        None,
        data.missing,
        design.true_shares,
    )
