"""Fit models, judge and explain them, predict with them, and map where the predictions are supported."""

from toolbox.registry import describe_family
from toolbox.tools.ml.aoa import aoa
from toolbox.tools.ml.area import area
from toolbox.tools.ml.calibrate import calibrate
from toolbox.tools.ml.compare import compare
from toolbox.tools.ml.error_profile import error_profile
from toolbox.tools.ml.fit import fit
from toolbox.tools.ml.from_sklearn import from_sklearn
from toolbox.tools.ml.importance import importance
from toolbox.tools.ml.learners.protocol import Learner, Packed, TrainingData
from toolbox.tools.ml.learners.registry import register_learner
from toolbox.tools.ml.partial import partial
from toolbox.tools.ml.potential import potential
from toolbox.tools.ml.predict import predict
from toolbox.tools.ml.score import score
from toolbox.tools.ml.select import select
from toolbox.tools.ml.tune import tune

__all__ = [
    "Learner",
    "Packed",
    "TrainingData",
    "aoa",
    "area",
    "calibrate",
    "compare",
    "error_profile",
    "fit",
    "from_sklearn",
    "importance",
    "partial",
    "potential",
    "predict",
    "register_learner",
    "score",
    "select",
    "tune",
]  # fmt: skip

describe_family(
    "ml",
    "Judge and improve",
    step=60,
    main=[fit, predict, aoa, importance, partial, potential],
    first=[score],
)
