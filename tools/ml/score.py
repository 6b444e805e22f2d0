from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.registry import Outline, Outputs, tool
from toolbox.registry.tool import Foresight
from toolbox.tools.ml.models import validation
from toolbox.tools.ml.models.cutoff import CutoffSetting, choose_cutoff
from toolbox.tools.ml.models.known_records import ScoringArgs
from toolbox.values import Table


class Score(ScoringArgs):
    table: Table | None = None
    """Independent records, with the predictors and the target. Without them, a model that was fitted or
    imported with a cv gets the scores of its folds."""
    cutoff: CutoffSetting = None
    """The cutoff for accuracy and the confusion matrix, as in ml.predict. Without it they are of the most
    probable class, but a model of presences and background is cut by tss."""


class Scored(Outputs):
    scores: Table
    """One row, named pooled, with a column for each metric. n counts the scored records, and missing those
    without a prediction."""
    heldout: Table
    """A row for each scored record, with observed, prediction and probabilities."""
    confusion: Table | None = None
    """A row for each observed class, with the count of each predicted class. It needs a model of classes."""
    roc: Table | None = None
    """The ROC curve, with the rates of false and true positives at each cutoff. It needs a model of
    classes."""
    coverage: Table | None = None
    """How often the observed values lie between two predicted quantiles, against how often they should. It
    needs a forest of values. Its picture is a plot of the two."""


def _foresee(args: Score) -> Foresight:
    args.foresee_columns()
    return dict.fromkeys(validation.OUTPUTS, Outline())


@tool(
    "ml.score",
    Score,
    foresee=_foresee,
    keywords=["accuracy", "validation", "confusion matrix", "RMSE", "evaluate", "ROC", "TSS", "Boyce", "F1"],
)
def score(args: Score) -> Scored:
    """Score a model on an independent table, with the same metrics as in cross-validation.

    A record that gets no prediction is counted, but is left out of every metric. The records of a stratified
    sample from sample.cells are weighted by the area that they stand for. For the accuracy of a map with
    confidence intervals, use ml.assess.
    """
    cutoff = choose_cutoff(args.model, args.cutoff)
    if args.table is None:
        if unused := args.given("column", "before"):
            raise ToolboxError(f'{names.quote_names(unused)} has no effect without a "table". Remove it.')
        if not all(member.heldout for member in args.model.members.values()):
            raise ToolboxError('it needs the input "table", as the model has no cv. Give one of the two.')
        return Scored(**validation.make_validation_outputs(args.model, cutoff=cutoff))
    predictions = {data.label: args.predict_labelled(data, cutoff) for data in args.read_labelled()}
    return Scored(**validation.make_validation_outputs(args.model, lambda: predictions))
