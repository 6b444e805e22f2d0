"""Puts a booster on the tree kernel, and checks the result against its own predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from toolbox.array_types import Floats
from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.tools.methods.boosters.ensemble import Ensemble, Split, Unreproducible
from toolbox.tools.methods.boosters.layout import Coding, lay_out_ensemble
from toolbox.tools.methods.trees import LEVELS, MOST_PREDICTORS
from toolbox.tools.ml.learners.foreign import ForeignEstimator, convert_categories
from toolbox.tools.ml.learners.tree_learner import TreeEstimator
from toolbox.tools.ml.records.predictors import Predictor

_MOST_CHECKED = 10_000
_UNLISTED = 2.0**40  # No booster has a category with this number.


@dataclass(frozen=True, eq=False)
class ForeignBooster(ForeignEstimator):
    """A `Booster`, run through its own `predict`."""

    order: Sequence[int] = ()
    """The booster's position for each of the model's classes."""
    problem: str = ""
    """Why the kernel cannot reproduce it."""

    @property
    def has_probability(self) -> bool:
        return bool(self.order)

    def _predict(self, values: Floats) -> Floats:
        if not values.size:
            return np.empty((len(self.order) + 1, 0))
        try:
            found = self.estimator.respond(self.inputs(values))
        except self.estimator.errors as error:
            raise ToolboxError(
                f"{self.estimator.method} could not predict: {error}. Give the table that it was fitted on."
            ) from None
        if not self.order:
            return found
        found = found[list(self.order)]
        return np.vstack([found, found.argmax(axis=0)])

    def refit(self, values: Floats, observed: Floats) -> Self:
        y, order = observed, self.order
        if order:
            positions = observed.astype(np.int64)
            y = np.take(self.estimator.classes, np.take(order, positions))
            order = np.take(order, np.unique(positions)).argsort().argsort().tolist()
        try:
            return replace(self, estimator=self.estimator.refit(self.inputs(values), y), order=order)
        except self.estimator.errors as error:
            raise ToolboxError(
                f"this {self.estimator.method} cannot be fitted again on a fold ({error}). Import it "
                "without a cv, and score it on other records with ml.score."
            ) from error

    def pack(self) -> None:
        raise ToolboxError(f"this {self.explain_problem()}")

    def explain_problem(self) -> str:
        return (
            f"{self.estimator.method} cannot be saved or used in a graph, as the tree kernel cannot "
            f"reproduce it: {self.problem}. It only runs through its own predict, which is slower. Remove "
            "that cause and import it again, or keep the booster yourself."
        )


def convert_booster(own: ForeignBooster, values: Floats) -> TreeEstimator | ForeignBooster:
    """Convert a booster whose records have these values. If that fails, return it with the problem."""
    try:
        ensemble = own.estimator.read_trees()
        if not ensemble.trees or len(own.predictors) > MOST_PREDICTORS:
            raise Unreproducible(f"it has no trees, or over {MOST_PREDICTORS:,} predictors")
        if own.order:
            ensemble = ensemble.for_classes(own.order)
        laid = lay_out_ensemble(ensemble, _find_codings(own, ensemble), len(own.predictors))
        trees = TreeEstimator.from_trees(*laid, own.predictors)
        _verify(trees, own, values[:, :: 1 + values.shape[1] // _MOST_CHECKED])
    except Unreproducible as error:
        return replace(own, problem=str(error))
    except (KeyError, IndexError) as error:
        return replace(own, problem=f"its version of the model format is not known ({error!r})")
    return trees


def _find_codings(own: ForeignBooster, ensemble: Ensemble) -> dict[int, Coding]:
    splits: dict[int, list[Split]] = {j: [] for j, predictor in enumerate(own.predictors) if predictor.levels}
    for tree in ensemble.trees if splits else ():
        for node in tree.nodes:
            if isinstance(node, Split) and node.predictor in splits:
                splits[node.predictor].append(node)
    codings, dtypes = {}, list(own.dtypes.values())
    for j, found in splits.items():
        if dtypes[j].name == "category":
            codings[j] = _code_categories(own.predictors[j], dtypes[j].categories, found)
        elif any(isinstance(split.test, frozenset) for split in found):
            codings[j] = _code_numbers(own.predictors[j], found)
    return codings


def _code_categories(predictor: Predictor, categories: Any, splits: list[Split]) -> Coding:
    """The booster knows a category by its position, and takes any other as missing.

    All text that the records lack has one code, so the booster's categories among it must go the same way.
    """
    codes = convert_categories(predictor, categories)
    lacking = np.flatnonzero(~np.isin(codes, predictor.levels))
    probe: Floats = np.append(lacking, [] if predictor.is_text and len(lacking) else np.nan)
    is_enough = len(probe) == 1 or all(len(set(split.goes_left(probe))) == 1 for split in splits)
    if predictor.is_text and not is_enough:
        raise Unreproducible(
            f'it knows categories of "{predictor.name}" that no complete record of the table has '
            f"({names.format_list(categories[lacking], 4)})"
        )
    ours = np.array(predictor.levels) if is_enough else np.union1d(predictor.levels, codes)
    positions = {code: position for position, code in enumerate(codes.tolist())}
    theirs = np.array([*(positions.get(code, np.nan) for code in ours.tolist()), probe[-1]])
    return Coding(ours, theirs, is_enough and len(ours) < LEVELS)


def _code_numbers(predictor: Predictor, splits: list[Split]) -> Coding:
    """The booster takes the whole part of a number as its category."""
    named: set[float] = {code for split in splits if isinstance(split.test, frozenset) for code in split.test}
    named |= {float(np.float32(np.mean(split.missing))) for split in splits[:1] if split.missing}
    ours = np.union1d(predictor.levels, list(named))
    return Coding(ours, np.append(np.trunc(ours), _UNLISTED), len(ours) == len(predictor.levels) < LEVELS)


def _verify(trees: TreeEstimator, own: ForeignBooster, values: Floats) -> None:
    """Compare on the records, and on new combinations of their values, which reach other leaves."""
    if not trees.is_sound():
        raise Unreproducible("its trees hold numbers that are not finite")
    values = np.hstack([values, np.random.default_rng(0).permuted(values, axis=1)])
    expected = own.response(own.sums(values))
    gap = np.abs(trees.response(trees.sums(values)) - expected).max()
    # XGBoost adds in float32, so each tree may add a rounding error.
    if not gap <= (100 + len(trees.roots)) * np.finfo(np.float32).eps * np.abs(expected).max():
        raise Unreproducible(f"its own predictions differ from those of its trees by up to {gap:.3g}")
