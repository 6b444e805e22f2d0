"""What the cross-validation tools share: common settings, the buffer, and assigning groups to folds."""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from toolbox.array_types import Ints
from toolbox.base import names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Args, Outline
from toolbox.registry.tool import Foresight
from toolbox.spatial.distances import Metric
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.grouping import Grouping
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.scheme import Scheme

Observed = NDArray[Any] | None

_FEW_FOLDS = 50


class Counted(Args):
    k: Annotated[int, Field(ge=2)] = 5
    """The number of folds."""


class Seeded(Args):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 1
    """The seed of the random choices. The same seed gives the same folds."""


class Grouped(Args):
    keep_groups: bool = True
    """Whether the cells of one polygon, and the records of one site, are held out together."""


class Buffered(Args):
    buffer: Annotated[float, Field(ge=0)] = 0.0
    """A fold does not train on records within this many metres of one that it holds out."""


def foresee(args: Args) -> Foresight:
    return {"cv": Outline(_list_columns(args))}


def _list_columns(args: Args) -> tuple[str, ...]:
    return tuple(filter(None, (getattr(args, name, None) for name in ("column", "site", "time"))))


class FoldRecipe(Scheme):
    """A scheme from a tool's arguments and its function for dividing records."""

    def __init__(self, id: str, args: Any, divide: Callable[[Any, Origin, Observed], Folds]) -> None:
        self.id, self.args, self._divide = id, args, divide
        self.names = _list_columns(args)

    def divide(self, origin: Origin, observed: Observed) -> Folds:
        with locate_errors(self.id):
            if getattr(self.args, "keep_groups", False) and (groups := Grouping.of(origin)):
                with locate_errors(f"with each group of {groups.name} as one record, as keep_groups asks"):
                    folds = groups.expand(
                        self._divide(self.args, groups.as_records(), groups.find_typical(observed))
                    )
            else:
                folds = self._divide(self.args, origin, observed)
            buffer = getattr(self.args, "buffer", 0)
            return _apply_buffer(folds, origin, buffer) if buffer else folds

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if X is None and {"k", "repeats"} & set(type(self.args).model_fields):
            return int(getattr(self.args, "k", 1) * getattr(self.args, "repeats", 1))
        return super().get_n_splits(X, y, groups)

    def __repr__(self) -> str:
        shown = {name: "<table>" if hasattr(value, "columns") else repr(value) for name, value in self.args}
        given = (f"{name}={text}" for name, text in shown.items() if name in self.args.model_fields_set)
        return f"{self.id}({', '.join(given)})"


def _apply_buffer(folds: Folds, origin: Origin, metres: float) -> Folds:
    from scipy.spatial import cKDTree

    metric = Metric(origin.require_places())
    points, radius = metric.points(origin.require_places()).T, metric.to_straight(metres)
    everyone = cKDTree(points)

    def find_near(held: Ints) -> Ints:
        if len(folds) > _FEW_FOLDS:
            return np.unique(np.concatenate(everyone.query_ball_point(points[held], radius)))
        found = cKDTree(points[held]).query(points, distance_upper_bound=np.nextafter(radius, np.inf))
        return np.flatnonzero(np.isfinite(found[0]))

    tests = np.split(folds.held, np.flatnonzero(np.diff(folds.fold)) + 1)
    bars = np.split(folds.barred, folds.starts[1:-1])
    parts = [
        (label, held, np.union1d(barred, find_near(held)))
        for label, held, barred in zip(folds.labels, tests, bars, strict=False)
    ]
    if any(len(barred) == len(origin) for _, _, barred in parts):
        raise ToolboxError(
            f"a buffer of {metres:,.10g} m leaves a fold no record to train on. Make it smaller."
        )
    buffered = Folds.of(f"{folds.description}, with a buffer of {metres:,.10g} m", parts)
    return replace(buffered, is_shaped_by_map=folds.is_shaped_by_map)


def assign_folds(groups: Ints, k: int, seed: int) -> Ints:
    """Return the fold of each record.

    The groups are taken in random order, and each goes to the fold that has the fewest records so far.
    """
    sizes = np.bincount(groups)
    lightest = [(0, fold) for fold in range(k)]
    folds = np.empty(len(sizes), np.int64)
    for group in np.random.default_rng(seed).permutation(len(sizes)):
        records, folds[group] = lightest[0]
        heapq.heapreplace(lightest, (records + int(sizes[group]), lightest[0][1]))
    return folds[groups]


def require_at_least(k: int, count: int, what: str) -> None:
    if count < k:
        raise ToolboxError(
            f"{k} folds cannot be made from {names.format_count(count, what)}. Use a lower k.", about="k"
        )


def make_random_folds(description: str, pairs: Iterable[tuple[Ints, Ints]]) -> Folds:
    """Make folds from a random splitter of scikit-learn, which trains on all that it does not hold out."""
    try:
        tests = [np.sort(test) for _, test in pairs]
    except ValueError as error:
        raise ToolboxError(f"the records cannot be divided so: {error}") from None
    return replace(Folds.of(description, [(i, test, test) for i, test in enumerate(tests)]), is_random=True)


def make_strata(observed: Observed) -> NDArray[Any]:
    if observed is None or (observed.dtype.kind == "f" and (observed != np.round(observed)).any()):
        raise ToolboxError("stratify needs a target of classes. Remove it, or name such a target.")
    return np.unique(observed, return_inverse=True)[1]
