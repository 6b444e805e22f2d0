"""The generalised additive model."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from toolbox.array_types import Floats
from toolbox.base import feedback
from toolbox.parallel import threads
from toolbox.tools.methods.additive.curves import POWERS, Curves
from toolbox.tools.methods.additive.glm import fit_curves
from toolbox.tools.methods.additive.links import Link
from toolbox.tools.methods.additive.terms import choose_term
from toolbox.tools.ml.learners.estimator import Estimator
from toolbox.tools.ml.learners.protocol import Loss, Packed, TrainingData, WeightedLearner
from toolbox.tools.ml.learners.registry import register_learner
from toolbox.tools.ml.records.memory import refuse_too_large
from toolbox.tools.ml.records.predictors import Predictor, refuse_beyond_float32, with_levels
from toolbox.tools.ml.records.soundness import require, require_array


@dataclass(frozen=True, eq=False)
class GamEstimator(Curves, Estimator):
    """Curves that take the codes of categorical predictors, as every estimator does."""

    importance: Floats
    predictors: tuple[Predictor, ...]

    def sums(self, values: Floats, relevance: Floats | None = None) -> Floats:
        return self.sum_curves(with_levels(values, self.predictors))

    def pack(self) -> Packed:
        arrays = "baseline", "starts", "edges", "widths", "cubics", "importance"
        return Packed({name: getattr(self, name) for name in arrays}, {"link": self.link})


@register_learner("gam")
class Gam(WeightedLearner[GamEstimator]):
    """A smooth curve for each predictor, added up by a penalised GLM of scikit-learn. On presences and
    background it is a model like MaxEnt."""

    n_knots: Annotated[int, Field(ge=2, le=100)] = 5
    """The number of knots of each curve, at quantiles of the predictor. More knots allow more bends."""
    degree: Annotated[int, Field(ge=1, le=POWERS - 1)] = 3
    """The degree of the splines. With 1 the curves are straight between the knots, and 3 is cubic."""
    alpha: Annotated[float, Field(ge=1e-6, le=1e9)] = 1.0
    """The strength of the penalty. A higher value gives flatter curves."""
    loss: Loss = None

    default_grid = {"alpha": [0.01, 0.1, 1.0, 10.0], "n_knots": [3, 5, 8]}
    importance_label = "share of the standard deviations of the curves"

    def fit(self, data: TrainingData) -> GamEstimator:
        values = with_levels(data.values, data.predictors)
        terms = [
            choose_term(row, len(predictor.levels), self.n_knots, self.degree)
            for predictor, row in zip(data.predictors, values, strict=True)
        ]
        refuse_too_large(len(data.observed), sum(term.size for term in terms))
        link = self._choose_link(data.classes)
        feedback.check_cancelled()
        with threads.limit_blas_to_one_thread():  # Its rounding would depend on the number of threads.
            curves = fit_curves(terms, values, data.observed, data.weights, link, self.alpha)
        importance = curves.measure_spread(values, data.weights)
        return GamEstimator(**vars(curves), importance=importance, predictors=data.predictors)

    def predict(self, state: GamEstimator, values: Floats) -> Floats:
        return state.response(state.sums(values))

    def pack(self, state: GamEstimator) -> Packed:
        return state.pack()

    def unpack(self, packed: Packed, data: TrainingData) -> GamEstimator:
        """Check all that the kernel relies on, because it checks no bounds itself."""
        arrays, link, predictors = packed.arrays, self._choose_link(data.classes), len(data.predictors)
        require(packed.header["link"] == link, "link")
        outputs = data.classes if link == "softmax" else 1
        edges = require_array(arrays, "edges", np.float64, None)
        curves = GamEstimator(
            link,
            require_array(arrays, "baseline", np.float64, outputs),
            require_array(arrays, "starts", np.int64, predictors + 1),
            edges,
            require_array(arrays, "widths", np.float64, len(edges)),
            require_array(arrays, "cubics", np.float64, outputs, len(edges), POWERS),
            require_array(arrays, "importance", np.float64, predictors),
            data.predictors,
        )
        require(curves.is_sound(), "curves")
        return curves

    def measure_importance(self, state: GamEstimator) -> Floats:
        return state.importance

    def check(self, data: TrainingData) -> None:
        refuse_beyond_float32(data.predictors, data.values)

    def review(self, state: GamEstimator, data: TrainingData) -> None:
        if not state.importance.any():
            cause = "every predictor" if np.ptp(data.observed) else "the target"
            feedback.warn(
                f"The model is constant: it predicts the same everywhere, as {cause} has one value."
            )

    def _choose_link(self, classes: int) -> Link:
        if classes:
            return "logistic" if classes == 2 else "softmax"
        return "exp" if self.loss == "poisson" else "sum"
