"""The strata of a sample: to which each record belongs, and how large each is.

A reference sample has them in two columns too, as a spreadsheet or a GIS may lose a table's description.
"""

from typing import NamedTuple

import numpy as np

from toolbox.array_types import Floats, Ints, Truths
from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.values.base import Table
from toolbox.values.table.columns import as_labels, as_numbers
from toolbox.values.table.description import description_of
from toolbox.values.table.draws import is_intact

STRATUM, STRATUM_AREA = "stratum", "stratum_area"
_LETTERS_IN_SHAPEFILE = 10


class Strata(NamedTuple):
    positions: Ints
    """The position of each record's stratum."""
    names: list[str]
    areas: Floats
    """In square metres, or in cells without a CRS."""

    def count_records(self, among: Truths) -> Ints:
        return np.bincount(self.positions[among], minlength=len(self.names))

    def weigh_records(self, among: Truths) -> Floats:
        """Share each stratum's area equally among those of its records. All others get 0."""
        return among * (self.areas / np.maximum(self.count_records(among), 1))[self.positions]


def read_strata(table: Table, observed: str) -> Strata | None:
    """Read the strata from the description, or else from the columns. `observed` is the column of labels."""
    draw = description_of(table).draw
    # The labels may have been written over the column that held the strata.
    if draw and draw.shares and draw.column in table and (draw.column != observed or is_intact(table, draw)):
        positions, found = as_labels(table[draw.column])
        known = {name: position for position, name in enumerate(draw.shares)}
        positions = np.array([*(known.get(str(label), -1) for label in found), -1])[positions]
        if (positions >= 0).all():
            return Strata(positions, list(known), np.array(list(draw.shares.values())))
        if draw.kind != "representative" and not _find_columns(table):
            raise _make_stray_error(positions < 0, draw.column)
    columns = _find_columns(table)
    return _read_columns(table, *columns) if columns else None


def _find_columns(table: Table) -> tuple[str, str] | None:
    stratum, area, cut = (
        names.match(name, table.columns)
        for name in (STRATUM, STRATUM_AREA, STRATUM_AREA[:_LETTERS_IN_SHAPEFILE])
    )
    area = area or cut
    return (stratum, area) if stratum and area else None


def _read_columns(table: Table, stratum: str, area: str) -> Strata:
    (positions, labels), sizes = as_labels(table[stratum]), as_numbers(table[area])
    if (positions < 0).any():
        raise _make_stray_error(positions < 0, stratum)
    areas = np.zeros(len(labels))
    areas[positions] = 0 if sizes is None else sizes
    if sizes is None or not (areas > 0).all() or not np.allclose(areas[positions], sizes, rtol=1e-4):
        raise ToolboxError(
            f'the column "{area}" must hold the area of each record\'s "{stratum}": a number above 0 that is '
            "the same for all records of a stratum. Restore it, or remove it."
        )
    return Strata(positions, [str(label) for label in labels], areas)


def _make_stray_error(is_stray: Truths, column: str) -> ToolboxError:
    rows = np.flatnonzero(is_stray)
    return ToolboxError(
        f'the table is a stratified sample, but "{column}" names none of its strata for '
        f"{names.format_count(len(rows), 'record')} (rows {names.format_list(rows, 5)}, counted from 0). "
        "Restore that column, or remove records that were added after the draw."
    )
