from typing import Annotated, Self

import numpy as np
from pydantic import model_validator

from toolbox.array_types import Ints
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Name, NamesOf, tool
from toolbox.tools.cv.folds import Folds
from toolbox.tools.cv.origin import Labels, Origin
from toolbox.tools.cv.recipe import (
    Buffered,
    Counted,
    FoldRecipe,
    Observed,
    Seeded,
    assign_folds,
    foresee,
    require_at_least,
)
from toolbox.tools.cv.scheme import Scheme
from toolbox.values.table.dates import sort_as_dates


class Spacetime(Buffered, Seeded, Counted):
    site: Annotated[Name, NamesOf("training", "table")]
    """The column of places, such as the station. A record without one is never held out."""
    time: Annotated[Name, NamesOf("training", "table")]
    """The column of times, such as the date or the year. A record without one is never held out."""
    consecutive: bool = False
    """Whether the times of a fold are one unbroken period. By default they are drawn at random, as in CAST,
    so a fold may train on the day before one that it holds out."""

    @model_validator(mode="after")
    def _check_two_columns(self) -> Self:
        if names.simplify_name(self.site) == names.simplify_name(self.time):
            raise ToolboxError(f'site and time both name "{self.site}". For one column, use cv.groups.')
        return self


@tool("cv.spacetime", Spacetime, foresee=foresee, keywords=["cross-validation", "CreateSpacetimeFolds"])
def spacetime(args: Spacetime) -> Scheme:
    """Make folds that hold out new places at new times, as CAST's CreateSpacetimeFolds does.

    The sites and the times are each divided into k sets. A fold tests its sites at its times, and trains on
    the other sites at the other times. So about one record in k is ever tested.
    """
    return FoldRecipe("cv.spacetime", args, _divide)


def _divide(args: Spacetime, origin: Origin, _: Observed) -> Folds:
    sites, times = origin.labels(args.site), origin.labels(args.time)
    site_count, time_count = (len(np.unique(each.positions[each.positions >= 0])) for each in (sites, times))
    require_at_least(args.k, site_count, "site")
    require_at_least(args.k, time_count, "time")
    by_site = _draw_sets(sites.positions, args.k, args.seed)
    # With one seed for both, the n-th site would always be tested at the n-th time.
    by_time = (
        _cut_periods(times, args.k)
        if args.consecutive
        else _draw_sets(times.positions, args.k, args.seed + 1)
    )
    parts = []
    for fold in range(args.k):
        is_site, is_time = by_site == fold, by_time == fold
        parts.append((fold, np.flatnonzero(is_site & is_time), np.flatnonzero(is_site | is_time)))
    folds = Folds.of(
        f'{site_count:,} sites of "{sites.column}" and {time_count:,} times of "{times.column}"'
        f"{' in unbroken periods' if args.consecutive else ''}, testing "
        f"{sum(len(held) for _, held, _ in parts):,} of {len(origin):,} records",
        parts,
    )
    if 0 < len(folds) < args.k:
        feedback.warn(
            f"Only {len(folds)} of the {args.k} folds have records of their sites at their times. Use a "
            "lower k, or another seed."
        )
    if not args.consecutive and 2 * time_count > len(origin):
        feedback.warn(
            f'Few records share a time in "{times.column}", so the held-out times are hardly new. Set '
            "consecutive, or give a coarser time, such as the year."
        )
    return folds


def _draw_sets(positions: Ints, k: int, seed: int) -> Ints:
    """Give each record the set of its label, or -1 if it has none."""
    sets, is_known = np.full(len(positions), -1), positions >= 0
    sets[is_known] = assign_folds(np.unique(positions[is_known], return_inverse=True)[1], k, seed)
    return sets


def _cut_periods(times: Labels, k: int) -> Ints:
    """Give each record one of k periods, which hold equally many distinct times, or -1 if it has no time."""
    in_order = np.arange(len(times.labels))
    if isinstance(times.labels[0], str):
        in_order = sort_as_dates(times.labels, times.column)
    used = in_order[np.isin(in_order, times.positions)]
    periods = np.full(len(times.labels) + 1, -1)
    periods[used] = np.arange(len(used)) * k // len(used)
    return periods[times.positions]
