"""Decides which columns are predictors. Folds and fits must agree on this, to use the same records."""

from collections.abc import Iterable, Sequence

import numpy as np

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.spatial.places import Places
from toolbox.values import Table
from toolbox.values.table.dates import holds_dates, is_date_text
from toolbox.values.table.description import description_of
from toolbox.values.table.geometry import list_attribute_names


def list_default_predictors(available: Sequence[str], target: str | None, other: Iterable[str]) -> list[str]:
    """List all columns but the target and the `other` ones."""
    reserved = {target, *(names.match(name, available) for name in other)}
    return [name for name in available if name not in reserved]


def find_other_columns(table: Table, target: str | None) -> list[str]:
    """Find the columns whose role is not to predict, those of dates, and those that repeat the geometry."""
    described = description_of(table)

    def is_dated(name: str) -> bool:
        return holds_dates(table[name]) or (described[name].may_hold_dates and is_date_text(table[name]))

    found = [
        name
        for name in list_attribute_names(table)
        if name != target and (not described[name].may_predict or is_dated(name))
    ]
    return found + [
        name for name in _find_geometry_copies(table) if name not in found and not described[name].role
    ]


def _find_geometry_copies(table: Table) -> list[str]:
    """Find the columns of coordinates that `points_from_xy` leaves in a table."""
    places = Places.of(table)
    if places is None or not len(table):
        return []
    return [
        name
        for name in list_attribute_names(table)
        if table[name].dtype.kind in "iuf"
        and any(
            np.array_equal(table[name].to_numpy(float, na_value=np.nan), xy, equal_nan=True)
            for xy in places.xy
        )
    ]


def find_predictors(needed: Iterable[str], available: Iterable[str], where: str) -> list[str]:
    """Find what each needed predictor is called among those available."""
    available = list(available)
    found = {name: names.match(name, available) for name in needed}
    present = [name for name in found.values() if name is not None]
    missing = [name for name, match in found.items() if match is None or present.count(match) > 1]
    if not missing:
        return present
    spare = [name for name in available if name not in present]
    guesses = [(names.find_nearest_name(name, spare), name) for name in missing]
    renames = " and ".join(f'"{near}" to "{name}"' for near, name in guesses if near)
    noun = "predictors" if len(missing) > 1 else "predictor"
    raise ToolboxError(
        f"the {where} lacks the {noun} {names.quote_names(missing)}. It has "
        f"{names.format_list(available, 30)}. "
        + (f"Rename {renames} if that is meant; else add" if renames else "Add")
        + " what is missing, or train without it (see the setting columns)."
    )
