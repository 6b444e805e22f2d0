"""What a learner is given, and what it must do."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from toolbox.array_types import Floats, Ints
from toolbox.registry import Args
from toolbox.tools.methods.uncertainty.transforms import Transform
from toolbox.tools.ml.records.predictors import Predictor

State = TypeVar("State")
"""Whatever a learner keeps of a fit."""

Loss = Annotated[
    Literal["squared_error", "poisson"] | None,
    Field(
        description="What a fit of values minimises. poisson is for counts and other amounts of 0 or more. "
        "With either choice the target is values. The default is squared_error, or the learner's usual loss "
        "for classes."
    ),
]
"""The type of the setting `loss`. A learner with other choices declares a `Literal` of its own."""


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Complete records as read-only arrays."""

    values: Floats
    """The predictors, as (predictor, record). A categorical predictor holds the codes of its levels."""
    observed: Floats
    """Each record's value after any transform, or the position of its class, counted from 0."""
    classes: int
    """The number of classes, or 0 for a target of values."""
    predictors: tuple[Predictor, ...]
    """Each has a `name`. A categorical one lists its codes in `levels`."""
    weights: Floats | None = None
    """Each record's weight times that of its class, all above 0. It is None if the fit has neither."""


@dataclass(frozen=True, eq=False)
class Packed:
    """A fit as plain data, for a model file and the cache."""

    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Arrays of numbers or booleans, each named like a Python variable."""
    header: Mapping[str, Any] = field(default_factory=dict)
    """Anything that JSON can hold."""


class Learner(Args, Generic[State]):
    """A way to learn from records. Its fields are its settings, and their docstrings are their help."""

    method: ClassVar[str]
    """The name by which users choose it, from `register_learner`."""
    tasks: ClassVar[tuple[Literal["classes", "values"], ...]] = ("classes", "values")
    """The kinds of target that it can learn."""
    default_grid: ClassVar[Mapping[str, list[Any]]] = {}
    """The values of its settings that `ml.tune` tries when it is given no grid."""
    background_defaults: ClassVar[Mapping[str, Any]] = {}
    """For a table of presences and background, the values of settings that are left at None."""
    importance_label: ClassVar[str] = "share of the importance"
    """What `measure_importance` measures, for the axis of a chart."""
    uses_all_threads: ClassVar[bool] = False
    """Whether one fit keeps all threads busy. If not, many fits are spread over processes."""

    # A learner may pass its dumped settings on to a library, which does not know this one.
    transform: Annotated[Transform | None, Field(exclude=True)] = None
    """What is done to a skewed target of values before the fit: log, sqrt, or log1p, which is the log of 1
    plus the value and so takes 0. All results are in the target's own units, and the prediction is its mean.
    That takes five more fits."""

    @abstractmethod
    def fit(self, data: TrainingData) -> State:
        """Learn from the records. The same settings and records must give the same result."""

    @abstractmethod
    def predict(self, state: State, values: Floats) -> Floats:
        """Return one row of values, or a row of probabilities for each class, for (predictor, row) values.

        Several threads may call it at once.
        """

    @abstractmethod
    def pack(self, state: State) -> Packed:
        """Turn a fit into plain data. The settings and the records are saved anyway."""

    @abstractmethod
    def unpack(self, packed: Packed, data: TrainingData) -> State:
        """Restore a fit on these records. Raise a `ValueError` if the content is unsound."""

    def measure_importance(self, state: State) -> Floats | None:
        """Return how much each predictor matters, as amounts of 0 or more, or None if that is unknown."""
        return None

    def check(self, data: TrainingData) -> None:
        """Raise a `ToolboxError` for records that it cannot learn from. This runs once, not for each fold."""

    def review(self, state: State, data: TrainingData) -> None:
        """Warn of a fit that is of no use. This runs for the final model, not for those of the folds."""

    def collect_settings(self) -> dict[str, Any]:
        """Return the method and its settings, as a model keeps them."""
        transform = {"transform": self.transform} if self.transform else {}
        return {"method": self.method, **transform, **self.model_dump()}


class WeightedLearner(Learner[State]):
    """A learner that heeds `TrainingData.weights`. Any other learner is refused with weights."""

    class_weight: Literal["balanced"] | None = None
    """With balanced, each class counts as much as any other in the fit, however few its records are. Rare
    classes are then predicted more often, and the model's numbers are scores, not probabilities."""

    def balance_classes(self, positions: Ints, weights: Floats | None) -> Floats:
        """Return the factor for each class that gives all classes the same total weight."""
        totals = np.bincount(positions, weights)
        return np.asarray(totals.sum() / (len(totals) * totals))
