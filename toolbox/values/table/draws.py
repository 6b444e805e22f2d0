"""Marks how a table's records were drawn, and checks that against its rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from toolbox.values.base import Table
from toolbox.values.table.columns import as_labels
from toolbox.values.table.description import Draw, Kind, describe_table, description_of

_MOST_CLASSES = 1000


def mark_draw(
    table: Table, kind: Kind, column: str, shares: Mapping[Any, float] = {}, area: float | None = None
) -> Table:
    known, described = {str(label): float(share) for label, share in shares.items()}, description_of(table)
    described = described.with_columns({column: replace(described[column], role="target")})
    return describe_table(
        table, replace(described, draw=Draw(kind, column, _count_values(table[column]), known, area))
    )


def is_intact(table: Table, draw: Draw) -> bool:
    return draw.column in table.columns and draw.counts == _count_values(table[draw.column])


def describe_random_part(table: Table, rows: Any) -> Table:
    """Take a random part of a table. The part represents the same area as the whole table."""
    part, described = table.iloc[rows], description_of(table)
    if not (described.draw and is_intact(table, described.draw)):
        return part
    draw = replace(described.draw, counts=_count_values(part[described.draw.column]))
    return describe_table(part, replace(described, draw=draw))


def _count_values(column: Any) -> tuple[int, ...]:
    positions, labels = as_labels(column)
    return tuple(np.bincount(positions + 1).tolist()) if len(labels) <= _MOST_CLASSES else (len(column),)
