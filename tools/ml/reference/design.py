"""Settles how the reference points were drawn, and so how much of the map each stands for."""

from typing import Literal

import numpy as np

from toolbox.array_types import Floats, Ints, Truths
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.tools.methods.survey import estimation
from toolbox.tools.methods.survey.estimation import StratifiedSample
from toolbox.tools.ml.records.design import BIASED
from toolbox.tools.ml.reference.census import Census
from toolbox.values import Table
from toolbox.values.table.description import Draw, description_of
from toolbox.values.table.strata import STRATUM_AREA, Strata, read_strata

DrawnBy = Literal["area", "cell"]

_COVERED, _ALL = 0.9, 0.99
_ALIKE = 0.01  # Cells whose areas differ by less count as equal.
_STRONG_ODDS = 100
_BY_CHANCE = 1e-4
_DRAW_ANEW = "Draw reference points with sample.cells, with the map as its strata."


def refuse_unfit_sample(table: Table) -> None:
    described = description_of(table)
    if described.draw and described.draw.kind in BIASED:
        raise ToolboxError(
            f"the table was drawn around presences or as their background, so it is no random sample of the "
            f"map. {_DRAW_ANEW}"
        )
    for name in described.list_columns_with_role("group"):
        if table[name].dropna().duplicated().any():
            raise ToolboxError(
                f'the points that share a "{name}" were not drawn one by one, so the intervals would be far '
                f"too narrow. {_DRAW_ANEW}"
            )


def check_independence(census: Census, is_training: Truths, is_used: Truths) -> None:
    """A random sample may hit training cells by chance. Those belong to the map, so they stay."""
    from scipy.special import pdtrc

    if not (shared := int((is_training & is_used).sum())):
        return
    expected = (census.trained / census.strata.cells)[census.strata.positions[is_used]].sum()
    found = f"{shared:,} of the {is_used.sum():,} points lie in cells of the model's training records"
    if pdtrc(shared - 1, expected) > _BY_CHANCE:
        feedback.note(f"{found}, as chance allows. They are kept.")
    elif 2 * shared > is_used.sum():
        raise ToolboxError(f"{found}, so the accuracy would be too high. {_DRAW_ANEW}")
    else:
        feedback.warn(
            f"{found}, where chance gives about {expected:,.0f}. So the accuracy is too high. Remove the "
            "points that were not drawn at random."
        )


def settle_design(
    table: Table, column: str, census: Census, is_used: Truths, has_strata: bool, drawn_by: DrawnBy | None
) -> tuple[StratifiedSample, Truths]:
    """Return the sample, and which rows are in it. Those may include points off the map."""
    draw, recorded, found = description_of(table).draw, read_strata(table, column), census.strata
    own = Strata(found.positions, found.names, found.areas)
    is_even = bool(draw and draw.kind == "representative")
    if draw and sum(draw.counts) != len(table):
        feedback.warn(
            f"The table has {len(table):,} points, but {sum(draw.counts):,} were drawn. The estimates hold "
            "only if chance alone decided which are there."
        )
    if recorded:
        _check_coverage(recorded.positions, recorded.areas, census)
    elif draw and draw.area:
        _check_coverage(np.zeros(len(table), np.int64), np.array([draw.area]), census, is_even)
    if recorded and not _is_finer(own, recorded, is_used, may_split=has_strata):
        if not has_strata:
            return _keep_recorded_design(recorded, census, is_used, drawn_by)
        if not is_even:
            raise ToolboxError(
                'the table was drawn from other strata than those of the input "strata", which would give '
                "its points wrong weights. Remove that input: the table knows its own."
            )
    if draw and draw.shares and not (recorded or is_even or _is_drawn_from(own, draw)):
        raise ToolboxError(
            f'the table was drawn from other strata than these, and its column "{draw.column}" no longer '
            'holds them. Give the map that it was drawn from as "strata".'
        )
    if not (draw or recorded or has_strata):
        feedback.note(
            "The points are taken for a random sample of the map, or of each of its classes. If they were "
            'drawn from other strata, give those as "strata".'
        )
    _require_two_points(own, is_used)
    strata, cell_areas = own.positions[is_used], census.cell_areas[is_used]
    means, sizes = (found.areas / found.cells)[strata], np.ones(len(strata))
    if (drawn_by or ("area" if draw else _infer_drawn_by(cell_areas, means))) == "cell":
        sizes = cell_areas
    elif draw:
        fractions = (own.count_records(is_used) / found.cells)[strata]
        sizes = estimation.size_cells_drawn_once(cell_areas, means, fractions)
    return StratifiedSample(strata, own.areas, sizes), is_used


def _is_finer(own: Strata, recorded: Strata, is_used: Truths, may_split: bool) -> bool:
    """Tell whether each of our strata is one that the points were drawn from, or else a part of one."""
    ours, theirs = np.unique([own.positions[is_used], recorded.positions[is_used]], axis=1)
    if len(ours) > len(set(ours)) or (own.areas[ours] * _ALL > recorded.areas[theirs] / _COVERED).any():
        return False
    return may_split or len(ours) == len(own.names) == len(set(theirs))


def _is_drawn_from(own: Strata, draw: Draw) -> bool:
    """Recognise the strata of a draw by their numbers of points, or by their areas."""
    counts, areas = own.count_records(own.positions >= 0), sorted(draw.shares.values())
    is_as_large = len(areas) == len(own.areas) and np.allclose(areas, np.sort(own.areas))
    return is_as_large or sorted(counts) == sorted(draw.counts[1:])


def _keep_recorded_design(
    recorded: Strata, census: Census, is_used: Truths, drawn_by: DrawnBy | None
) -> tuple[StratifiedSample, Truths]:
    """The areas of these strata include what lies off the map, so the points there stay in the sample."""
    is_on_map = census.mapped.positions >= 0
    is_kept = is_used | ~is_on_map
    _require_two_points(recorded, is_kept)
    feedback.note("The strata are those that the table was drawn from, which are not the map's classes.")
    # Points with a label also stand for those on the map that have none.
    per_label = recorded.count_records(is_on_map) / np.maximum(recorded.count_records(is_used), 1)
    sizes = np.where(is_on_map, per_label[recorded.positions], 1)
    if drawn_by == "cell":
        sizes *= np.nan_to_num(census.cell_areas, nan=float(np.nanmean(census.cell_areas)))
    return StratifiedSample(recorded.positions[is_kept], recorded.areas, sizes[is_kept]), is_kept


def _require_two_points(strata: Strata, among: Truths) -> None:
    counts = strata.count_records(among)
    if few := [f'"{strata.names[i]}" has {counts[i]}' for i in np.flatnonzero(counts < 2)]:
        raise ToolboxError(
            f"each stratum needs at least two points with a label, but {names.format_list(few)}. Draw more "
            "there, as with the minimum of sample.cells. If all points are one simple random sample, you may "
            'instead give coarser "strata".'
        )


def _check_coverage(strata: Ints, areas: Floats, census: Census, is_even: bool = True) -> None:
    """Stop if the points were drawn from only a part of the map. Those that miss the map tell how much."""
    occupied, strata = np.unique(strata, return_inverse=True)
    counts = np.bincount(strata)
    hits = np.bincount(strata, census.mapped.positions >= 0) / counts
    noise = np.sqrt(areas[occupied] ** 2 @ ((hits * (1 - hits) + (hits < 1) / counts) / counts))
    missed = max(0, areas[occupied] @ (1 - hits) - 3 * noise) if is_even else 0
    covered = (areas.sum() - missed) / census.mapped.areas.sum()
    found = f"points were drawn from at most {names.format_percent(covered)} of the map's area"
    if covered < _COVERED:
        raise ToolboxError(
            f"the {found}, so they say nothing about the rest. Cut the map to the sampled area, with "
            f'raster.clip or raster.calc. If you made the column "{STRATUM_AREA}", give it in square metres.'
        )
    if covered < _ALL:
        feedback.warn(f"The {found}. The estimates take the rest to be alike.")


def _infer_drawn_by(cell_areas: Floats, means: Floats) -> DrawnBy:
    """Choose the design under which these points are likelier.

    Where that is the wrong one, the points lie more as it expects, so its weights suit them no worse.
    """
    if np.abs(cell_areas / means - 1).max() < _ALIKE:
        return "area"
    evidence = estimation.weigh_evidence_of_area(cell_areas, means)
    how = "in proportion to area" if evidence >= 0 else "with the same chance for each cell"
    found = f"The cells differ in area. From where the points lie, they are taken to be drawn {how}"
    if abs(evidence) > np.log(_STRONG_ODDS):
        feedback.note(f"{found}. The setting drawn_by changes that.")
    else:
        feedback.warn(f"{found}, but the evidence is weak. State it with the setting drawn_by.")
    return "area" if evidence >= 0 else "cell"
