from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.array_types import Ints
from toolbox.base import feedback, names
from toolbox.parallel import threads
from toolbox.registry import tool
from toolbox.registry.args import BadArguments
from toolbox.tools.cv.domain import Domain
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.neighbours import Neighbours
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.recipe import (
    Buffered,
    Counted,
    FoldRecipe,
    Grouped,
    Observed,
    Seeded,
    foresee,
    require_at_least,
)
from toolbox.tools.cv.scheme import Scheme
from toolbox.tools.methods import knndm as method

_SIGNIFICANT = 0.05


class Knndm(Grouped, Buffered, Seeded, Counted):
    domain: Domain
    """The places where the model will predict, as points, polygons, or the cells with data of a map or
    stack."""
    maxp: Annotated[float, Field(gt=0, lt=1)] = 0.5
    """The largest share of the records that one fold may hold."""

    @model_validator(mode="after")
    def _check_fold_size(self) -> Self:
        if self.maxp <= 1 / self.k:
            raise BadArguments(
                {"maxp": f'with {self.k} folds, "maxp" must be above {1 / self.k:.3g}. Raise it or k.'}
            )
        return self


@tool("cv.knndm", Knndm, foresee=foresee, keywords=["cross-validation", "spatial"])
def knndm(args: Knndm) -> Scheme:
    """Make folds whose held-out records lie as far from the training records as the map's cells do.

    This is k-fold nearest neighbour distance matching (Linnenbrink et al. 2024). Its scores estimate the
    error of the map itself. If the records are not clustered within the domain, the folds are random.
    """
    return FoldRecipe("cv.knndm", args, _divide)


def _divide(args: Knndm, origin: Origin, _: Observed) -> Folds:
    from scipy.stats import ks_2samp

    require_at_least(args.k, len(origin), "record")
    places = args.domain.places(origin.require_places(), args.seed)
    neighbours = Neighbours(origin.require_places(), places)
    wanted, points = neighbours.from_places(places), neighbours.points.T

    def score_candidate(candidate: tuple[str, Ints]) -> tuple[float, str, Ints]:
        folds = Folds.partition("", range(args.k), candidate[1])
        return method.compute_w_statistic(neighbours.measure_across(folds), wanted), *candidate

    shuffled = np.random.default_rng(args.seed).permutation(len(origin)) % args.k
    candidates = [("a random division", shuffled)]
    if ks_2samp(neighbours.measure_among_records(), wanted, "greater", "asymp").pvalue < _SIGNIFICANT:
        for clusters in method.make_clusterings(points, args.k, args.seed):
            folds = method.merge_into_folds(points, clusters, args.k)
            sizes = np.bincount(folds, minlength=args.k)
            if len(sizes) == args.k and sizes.min() > 0 and sizes.max() <= args.maxp * len(origin):
                candidates.append(
                    (f"{clusters.max() + 1:,} clusters", folds.astype(np.min_scalar_type(-args.k)))
                )
    found = feedback.track_progress(
        threads.map_in_threads(score_candidate, candidates), "Matching distances", len(candidates)
    )
    w, how, folds = min(found, key=lambda result: result[0])
    best = Folds.partition(
        f"kNNDM ({how}; W = {names.format_number(w)} m)", range(args.k), folds.astype(np.int64)
    )
    return replace(best, is_random=folds is shuffled, is_shaped_by_map=True)
