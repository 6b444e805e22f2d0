"""Fit models, judge and explain them, predict with them, and map where the predictions are supported."""

from toolbox.registry import describe_family
from toolbox.tools.ml.aoa import aoa
from toolbox.tools.ml.applicability.assessed_cells import AssessedCells
from toolbox.tools.ml.area import area
from toolbox.tools.ml.assess import assess
from toolbox.tools.ml.calibrate import calibrate
from toolbox.tools.ml.compare import compare
from toolbox.tools.ml.error_profile import error_profile
from toolbox.tools.ml.files.kinds import Model, Rule
from toolbox.tools.ml.fit import fit
from toolbox.tools.ml.from_sklearn import from_sklearn
from toolbox.tools.ml.importance import importance
from toolbox.tools.ml.interpolation.place_model import make_place_model
from toolbox.tools.ml.interpolation.residuals import find_residuals
from toolbox.tools.ml.interpolation.trend import TrendRecords
from toolbox.tools.ml.learners.protocol import Learner, Packed, TrainingData, WeightedLearner
from toolbox.tools.ml.learners.registry import register_learner
from toolbox.tools.ml.models.arguments import ModelOnMapArgs, OneClassArgs, SupportArgs
from toolbox.tools.ml.models.known_records import ScoringArgs
from toolbox.tools.ml.models.model import SingleModel
from toolbox.tools.ml.models.tables import make_model_charts
from toolbox.tools.ml.models.validation import make_validation_outputs
from toolbox.tools.ml.partial import partial
from toolbox.tools.ml.potential import potential
from toolbox.tools.ml.predict import predict
from toolbox.tools.ml.records.records import TagArgs
from toolbox.tools.ml.reference.tables import MEASURES, choose_area_unit
from toolbox.tools.ml.score import score
from toolbox.tools.ml.select import select
from toolbox.tools.ml.tune import tune

__all__ = [  # noqa: RUF022
    "aoa", "area", "assess", "calibrate", "compare", "error_profile", "fit", "from_sklearn", "importance",
    "partial", "potential", "predict", "score", "select", "tune",
    # The values that the tools take and give.
    "Model", "Rule", "SingleModel",
    # What a plug-in needs to add a learner.
    "Learner", "Packed", "TrainingData", "WeightedLearner", "register_learner",
    # Inputs and settings that the tools of other families inherit.
    "ModelOnMapArgs", "OneClassArgs", "ScoringArgs", "SupportArgs", "TagArgs",
    # What those tools do with models and rules.
    "AssessedCells", "make_model_charts", "make_place_model", "make_validation_outputs",
    # How an assessment is shown.
    "MEASURES", "choose_area_unit",
    "TrendRecords", "find_residuals",
]  # fmt: skip


def __dir__() -> list[str]:
    """Keep the subpackages out of completion."""
    return __all__


describe_family(
    "ml",
    "Judge and improve",
    step=60,
    main=[fit, predict, aoa, importance, partial, potential],
    first=[score, assess],
)
