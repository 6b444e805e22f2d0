"""Defines the kind of value `cv`: a recipe for folds, which is applied once the records are known."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeAliasType

from toolbox.array_types import Ints
from toolbox.base.names import format_count
from toolbox.errors import ToolboxError
from toolbox.registry import Kind, register_kind
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.origin import Origin
from toolbox.values import Value


class Scheme(Value, ABC):
    names: tuple[str, ...] = ()
    """The columns that the scheme reads. By default they are not predictors."""

    @abstractmethod
    def divide(self, origin: Origin, observed: NDArray[Any] | None) -> Folds:
        """Divide the records into folds. `observed` is each record's target, if there is a target."""

    def folds(self, origin: Origin, observed: NDArray[Any] | None = None) -> Folds:
        folds = self.divide(origin, observed)
        if not len(folds):
            raise ToolboxError(f"the cv holds no record out ({folds.description}). Check its folds.")
        if (full := np.flatnonzero(np.diff(folds.starts) >= len(origin.rows))).size:
            raise ToolboxError(
                f'fold "{folds.labels[full[0]]}" leaves no record to train on ({folds.description}). '
                "Use at least two folds."
            )
        return folds

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Yield (train, test) positions in the table `X`, as a scikit-learn splitter does."""
        import pandas as pd

        table = X if hasattr(X, "columns") else pd.DataFrame(index=range(np.shape(X)[0]))
        if groups is not None:
            table = table.assign(**{name: np.asarray(groups) for name in self.names if name not in table})
        observed = None if y is None else np.asarray(y)  # floats count as values, and all else as classes
        return self.folds(Origin.of(table), observed).pairs(len(table))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return sum(1 for _ in self.split(X, y, groups))


class Pairs(Scheme):
    """A scheme from (train, test) positions in the table as it was passed, or from a splitter."""

    def __init__(self, source: Any) -> None:
        self.source = source

    def divide(self, origin: Origin, observed: NDArray[Any] | None) -> Folds:
        def make_fold(label: int, pair: Any) -> tuple[int, Ints, Ints]:
            train, test = _make_masks(pair, origin.total, label)
            return label, np.flatnonzero(test[origin.rows]), np.flatnonzero(~train[origin.rows])

        is_list = isinstance(self.source, list)
        pairs = self.source if is_list else self._ask_splitter(origin, observed)
        how = "the given index pairs" if is_list else type(self.source).__name__
        return Folds.of(how, (make_fold(label, pair) for label, pair in enumerate(pairs)))

    def __repr__(self) -> str:
        return f"{len(self.source)} index pairs" if isinstance(self.source, list) else repr(self.source)

    def _ask_splitter(self, origin: Origin, observed: NDArray[Any] | None) -> Iterator[Any]:
        table = np.zeros((origin.total, 1)) if origin.table is None else origin.table
        target = None
        if origin.table is not None and origin.target:
            column = origin.table[origin.target]
            target = column.factorize(sort=True)[0] if column.isna().any() else column.to_numpy()
        elif observed is not None:
            target = np.full(origin.total, -1, observed.dtype)
            target[origin.rows] = observed
        try:
            yield from self.source.split(table, target)
        except (ValueError, TypeError) as error:
            raise ToolboxError(
                f"{type(self.source).__name__} could not split the records: {error} For groups, "
                "use cv.column, or pass list(splitter.split(table, groups=...))."
            ) from None


def _make_masks(pair: Any, total: int, label: int) -> NDArray[np.bool_]:
    masks = np.zeros((2, total), bool)
    if not isinstance(pair, list | tuple | np.ndarray) or len(pair) != 2:
        raise ToolboxError(f"fold {label} of cv is not a (train, test) pair of row positions.")
    for mask, given in zip(masks, map(np.asarray, pair), strict=True):
        is_mask = given.dtype == bool and given.shape == (total,)
        are_positions = given.dtype.kind in "iu" and ((given >= 0) & (given < total)).all()
        if given.size and not (is_mask or are_positions):
            raise ToolboxError(
                f"fold {label} of cv must hold row positions from 0 to {total - 1}: they refer to "
                "the table as it was passed."
            )
        mask[given if given.size else []] = True
    if both := int(masks.all(axis=0).sum()):
        raise ToolboxError(
            f"fold {label} of cv both trains on and holds out {format_count(both, 'record')}. "
            "Keep the two apart."
        )
    return masks


def _as_scheme(given: Any) -> Scheme | None:
    if isinstance(given, Scheme | str | bytes | dict) or hasattr(given, "columns"):
        return None
    if hasattr(given, "split"):
        return Pairs(given)
    return Pairs(list(given)) if isinstance(given, Iterable) else None


class Splitter(Protocol):
    """A cross-validator of scikit-learn."""

    @property
    def get_n_splits(self) -> Any: ...


SchemeLike = TypeAliasType("SchemeLike", Scheme | Splitter | Iterable[tuple[Any, Any]])

register_kind(Kind("cv", Scheme, convert=_as_scheme, given_as=SchemeLike))
