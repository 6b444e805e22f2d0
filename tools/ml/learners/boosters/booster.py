"""What the toolbox asks of a model of XGBoost or LightGBM."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self

import numpy as np

from toolbox.array_types import Floats
from toolbox.tools.methods.boosters.ensemble import Ensemble
from toolbox.values import Table


@dataclass(frozen=True, eq=False)
class Booster(ABC):
    """A fitted model: a scikit-learn wrapper, or the library's native Booster."""

    own: Any
    has_shares: bool = False
    """Whether the target holds shares between 0 and 1, which a native Booster of two classes may learn."""

    @property
    def library(self) -> Any:
        return import_module(type(self.own).__module__.partition(".")[0])

    @property
    def is_native(self) -> bool:
        return not hasattr(self.own, "get_params")

    @property
    def method(self) -> str:
        return f"{self.library.__name__}.Booster" if self.is_native else type(self.own).__name__

    @property
    def classes(self) -> list[Any]:
        """Its own labels of its classes. A model of values has none."""
        if not self.is_native:
            return np.asarray(getattr(self.own, "classes_", ())).tolist()
        return [] if self.has_shares else list(range(self._count_native_classes()))

    def respond(self, x: Any) -> Floats:
        """Give its own predictions, as one row of values or a row of probabilities for each class."""
        if self.is_native:
            found = self._predict_natively(x)
        else:
            found = self.own.predict_proba(x) if self.classes else self.own.predict(x)
        found = np.asarray(found, np.float64).reshape(len(x), -1).T
        return np.vstack([1 - found, found]) if self.classes and len(found) == 1 else found

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        """Give its settings, under the name that scikit-learn has for this."""
        return self._list_native_settings() if self.is_native else self.own.get_params()

    @property
    def errors(self) -> tuple[type[Exception], ...]:
        """What its library raises for data or settings that do not suit it."""
        return ValueError, TypeError

    @property
    def may_lack_settings(self) -> bool:
        """Whether it came from a file that does not say how it was fitted."""
        return False

    @property
    @abstractmethod
    def count(self) -> int:
        """The number of its predictors."""

    @abstractmethod
    def check(self) -> None:
        """Refuse a booster that gives neither one value nor probabilities."""

    @abstractmethod
    def list_names(self, columns: Sequence[str]) -> list[str]:
        """List its predictors as a table with these columns spells them, if it was fitted with names."""

    @abstractmethod
    def list_categorical(self) -> list[int]:
        """List the positions of the predictors that it splits by categories."""

    @abstractmethod
    def find_categories(self, predictors: Table) -> dict[int, list[Any]]:
        """Find the categories, in the order of their numbers, of each predictor that pandas numbered."""

    @abstractmethod
    def read_trees(self) -> Ensemble:
        """Read the trees that it predicts with."""

    @abstractmethod
    def refit(self, x: Any, y: Any) -> Self:
        """Fit with the same settings, for as many rounds as it predicts with. `y` may lack some classes."""

    @abstractmethod
    def _count_native_classes(self) -> int: ...

    @abstractmethod
    def _list_native_settings(self) -> dict[str, Any]: ...

    @abstractmethod
    def _predict_natively(self, x: Any) -> Any: ...
