"""Reads a column of numbers together with their locations."""

import numpy as np

from toolbox.array_types import Floats
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.spatial.places import Places
from toolbox.tools.cv.origin import Origin
from toolbox.values import Table
from toolbox.values.gaps import refuse_in_training
from toolbox.values.table.columns import as_numbers
from toolbox.values.table.geometry import list_attribute_names


def read_observations(table: Table, column: str) -> tuple[Origin, Floats]:
    """Return the origin and the values of the records that have both a value and a location."""
    name = names.find(column, list_attribute_names(table), "column")
    values, places = as_numbers(table[name]), Places.require_from(table)
    if values is None:
        raise ToolboxError(
            f'"{name}" holds text, and this needs numbers. Correct it, or choose another column.'
        )
    refuse_in_training(table, name, values)
    rows = np.flatnonzero(np.isfinite(values) & np.isfinite(places.xy).all(axis=0))
    if len(rows) < 2:
        raise ToolboxError(f'fewer than two records have a location and a value of "{name}". Add some.')
    if left_out := len(table) - len(rows):
        feedback.warn(f"Left out {left_out:,} of {len(table):,} records without a value or a location.")
    return Origin(rows, len(table), places[rows], table, name), values[rows]
