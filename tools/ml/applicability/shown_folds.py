"""Training records as the editor draws them on a map, coloured by their fold."""

from toolbox.spatial.training import Colouring, TrainingRecords
from toolbox.tools.cv.folds import Folds
from toolbox.tools.ml.applicability.rule import Rule
from toolbox.values import Category
from toolbox.values.raster.description import Description

NEVER_HELD = "never held out"
_MOST_NAMED_FOLDS = 20


def show_rule_records(rule: Rule, subject: str) -> TrainingRecords | None:
    records = rule.measure.records
    if not (places := records.origin.places):
        return None
    return TrainingRecords(subject, places, {"fold": colour_by_fold(rule.measure.folds, len(records))})


def colour_by_fold(folds: Folds, count: int) -> Colouring:
    if len(folds) <= _MOST_NAMED_FOLDS:
        named = {i: Category(str(label)) for i, label in enumerate(folds.labels)}
        title, legend = "Fold", Description(categories=named)
    else:
        title, legend = f"A colour for each of {len(folds):,} folds", Description(holds="classes")
    return Colouring(title, legend, lambda: folds.find_first_folds(count), NEVER_HELD)
