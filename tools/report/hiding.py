"""Keeps the report from singling out a record. With the setting `locations: exact`, none of this applies."""

from typing import Any

import numpy as np

from toolbox.base import feedback, names
from toolbox.tools import ml
from toolbox.tools.methods.disclosure import FEW_RECORDS, shorten
from toolbox.values import Grid, Map, Stack, Table
from toolbox.values.table.charts import Panel, Series

CROWD = 25
"""How many cells should share the lowest DI, for each record."""
_SAMPLED_CELLS = 20_000
_LEAST_OF_INSIDE, _MOST_OF_MAP = 1 / 3, 0.75
_BARE_CROWD, _SMALL_SHARE = 3, 0.25
_MOST_GROUPS = 20


def choose_floor(rule: ml.Rule, predictors: Stack, grid: Grid, within: Map | None) -> float:
    """Choose the least DI that is published. It lies below the threshold, so that DI and the states agree."""
    assessed = ml.AssessedCells(rule, predictors, grid, within, _SAMPLED_CELLS, seed=1)
    if not len(assessed.cells):
        return 0.0
    di, cells = assessed.di, np.sum(assessed.drawn.weights(_SAMPLED_CELLS) / assessed.drawn.areas)
    inside = float(np.mean(di <= rule.threshold))
    _warn_of_bare_plots(rule, inside, cells)
    share = max(min(CROWD * len(rule.measure.records) / cells, _MOST_OF_MAP), inside * _LEAST_OF_INSIDE)
    # On a map that is far from all records, or has many copies of them, the quantile is of no use.
    wanted = np.quantile(di, share, method="higher") or np.min(di, where=di > 0, initial=rule.threshold)
    return min(shorten(1.05 * wanted, 2), shorten(0.995 * rule.threshold) or np.inf)


def _warn_of_bare_plots(rule: ml.Rule, inside: float, cells: float) -> None:
    records = rule.measure.records
    places = np.unique(records.origin.places.xy if records.origin.places else records.values, axis=1).shape[1]
    if 0 < inside < _SMALL_SHARE and inside * cells < _BARE_CROWD * places:
        feedback.warn(
            f"Only about {names.format_count(round(inside * cells), 'cell')} are inside, for records at "
            f"{places:,} places, so the states themselves may show the plots. If those are confidential, do "
            "not publish this report or the support layer. Spatial folds, as of cv.blocks, give a wider area."
        )


def hide_nearest(rows: Table, floor: float) -> Table:
    """Hide the nearest record of the cells whose DI is at the floor, as it would tell them apart again.

    The site is kept if at least `CROWD` such cells share it.
    """
    is_low = rows["di"] <= floor
    hidden = {name: is_low for name in ("analogue", "analogue_id", "limiting") if name in rows}
    if "analogue_site" in rows:
        crowds = is_low.groupby(rows["analogue_site"]).transform("sum")
        hidden["analogue_site"] = is_low & (crowds < CROWD)
    return rows.assign(**{name: rows[name].convert_dtypes().mask(at) for name, at in hidden.items()})


def drop_small_folds(scores: Table) -> Table:
    """Drop the folds that have few records.

    The mean and the standard deviation are then dropped too, because the missing rows could be solved from
    them.
    """
    is_small = (scores["n"] < FEW_RECORDS) & ~scores["fold"].isin(["pooled", "mean", "sd"])
    return scores[~is_small & ~scores["fold"].isin(["mean", "sd"])] if is_small.any() else scores


def hide_small_states(by_state: Table) -> Table:
    """Hide the figures of states that have few records.

    All counts are then dropped, because a small count could be worked out from the others.
    """
    if not by_state["n"].between(1, FEW_RECORDS - 1).any():
        return by_state
    figures = by_state.columns.difference(["state", "n"])
    is_small = by_state["n"] < FEW_RECORDS
    return by_state.drop(columns="n").assign(**{name: by_state[name].mask(is_small) for name in figures})


def hide_small_counts(confusion: Table) -> Table:
    def show(count: Any) -> Any:
        return f"under {FEW_RECORDS}" if 0 < count < FEW_RECORDS else count

    return confusion.assign(**{name: confusion[name].map(show) for name in confusion.columns[1:]})


def group_predictions(heldout: Table) -> Panel | None:
    """Make a panel of predictions in groups.

    It replaces a dot for each record, whose prediction could be looked up on the map.
    """
    pairs = heldout[["prediction", "observed"]].dropna().sort_values("prediction", kind="stable").to_numpy()
    if not (count := min(len(pairs) // FEW_RECORDS, _MOST_GROUPS)):
        return None
    groups = np.array_split(pairs, count)
    means = np.array([group.mean(axis=0) for group in groups])
    spreads = [group[:, 1].std(ddof=1) for group in groups]
    return Panel(
        style="dots",
        series=[Series(x=means[:, 0].tolist(), y=means[:, 1].tolist(), spread=spreads)],
        x_label=f"predicted (mean of each group of {len(groups[-1]):,} or more records)",
        y_label="observed (mean ± SD)",
        diagonal=[means.min(), means.max()],
    )
