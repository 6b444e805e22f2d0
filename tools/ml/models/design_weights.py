"""Weights the records of a stratified sample, so that their scores are those of the area."""

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback, names
from toolbox.tools.ml.records.design import BIASED
from toolbox.values import Table
from toolbox.values.table.columns import as_labels
from toolbox.values.table.description import description_of
from toolbox.values.table.strata import Strata, read_strata


def weigh_by_design(table: Table, column: str, rows: Ints, mapped: list[str], winner: Ints) -> Floats | None:
    """Give each of the scored `rows` the area that it stands for, or None if they need no weights.

    `mapped` names the model's classes, and `winner` is the position of each row's predicted class.
    """
    draw = description_of(table).draw
    if draw and (draw.kind in BIASED or (draw.kind == "representative" and draw.column == column)):
        return None
    strata = read_strata(table, column)
    if strata is None and len(rows) == len(table):
        strata = _recover_strata(table, mapped, winner)
    if strata is None:
        if draw and draw.kind == "rebalanced":
            feedback.warn(
                f'The table is a rebalanced sample, but "{draw.column}" no longer tells how it was drawn. So '
                "the scores are not weighted, and are not those of the map. Keep that column and all records."
            )
        return None
    is_labelled = as_labels(table[column])[0] >= 0
    if lacking := [strata.names[i] for i in np.flatnonzero(strata.count_records(is_labelled) == 0)]:
        feedback.warn(
            f"No record with a target is left in the strata {names.format_list(lacking)}, so the scores say "
            "nothing about them."
        )
    return strata.weigh_records(is_labelled)[rows]


def _recover_strata(table: Table, mapped: list[str], winner: Ints) -> Strata | None:
    """Recognise a sample of the model's own map, whose mapped classes were replaced by the observed ones."""
    draw = description_of(table).draw
    if not (draw and mapped and draw.shares):
        return None
    counts = np.bincount(winner, minlength=len(mapped))
    found = {name for name, count in zip(mapped, counts, strict=True) if count}
    if found != set(draw.shares) or sorted(counts[counts > 0]) != sorted(draw.counts[1:]):
        return None
    return Strata(winner, mapped, np.array([draw.shares.get(name, 0) for name in mapped]))
