"""Chooses the predictor columns of a fit, and refuses those that would mislead it."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from toolbox.array_types import Floats
from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.tools.cv.predictor_columns import find_predictors, list_default_predictors

_ID = re.compile(
    r"(?i:(^|[\W_])(f|object|u)?id$|^id[\W_]|^(polygon|fold|record|index|unnamed: \d+)$)|[a-z]I[dD]$"
)
_NUMBERED = re.compile(r"(^|[\W_])(no|nr|num|number)\.?$", re.IGNORECASE)
_COORDINATE = re.compile(
    r"(^|[\W_]|decimal|utm)(lon|long|lng|lat|longitude|latitude|easting|northing|rechtswert|hochwert)($|[\W_\d])"
    r"|^[xy][\W_]?(coord|utm|wgs|proj)|^(point|utm|coords?|geometry|centroid)[\W_]?[xyen]\d?$",
    re.IGNORECASE,
)
_PAIRS = ("x", "y"), ("e", "n"), ("east", "north")
_ENOUGH_RECORDS, _MOST_CLASSES = 20, 50
_REMEDY = "List the predictors in the setting columns, with it only if it really is one."


def choose_predictor_columns(
    available: Sequence[str], columns: Sequence[str] | None, target: str | None, other: Iterable[str]
) -> list[str]:
    """Choose the listed `columns`, or by default all but the target and the `other` ones."""
    if columns is None:
        chosen = list_default_predictors(available, target, other)
    else:
        chosen = find_predictors(columns, available, "table")
    if target in chosen:
        raise ToolboxError(f'"{target}" is the target, so it cannot be a predictor. Take it out of columns.')
    return chosen


def require_predictors(chosen: Sequence[str]) -> None:
    if not chosen:
        raise ToolboxError(
            "the table has no column to use as a predictor. Add some, or list them in columns."
        )


def refuse_ids_and_coordinates(columns: dict[str, Floats], texts: Sequence[str]) -> None:
    """Check columns of which nothing is known. A model would learn the order or place of the records."""
    plain = {names.simplify_name(name) for name in columns}
    paired = {name for pair in _PAIRS if plain.issuperset(pair) for name in pair}
    for name, values in columns.items():
        known = values[np.isfinite(values)]
        if name in texts:
            if 1 < len(known) == known.max(initial=0) + 1:
                raise ToolboxError(
                    f'no value repeats in the text column "{name}", so it looks like an id, which '
                    "predicts nothing. Name it in the setting id, or list the predictors in columns."
                )
        elif names.simplify_name(name) in paired or _COORDINATE.search(name):
            raise ToolboxError(
                f'the column "{name}" looks like a coordinate. Read the table with the options x and y, '
                f"which make it the location. {_REMEDY}"
            )
        elif _is_serial(name, known):
            raise ToolboxError(
                f'the column "{name}" looks like a serial number or an id. Name it in the setting id or '
                f"site. {_REMEDY}"
            )


def _is_serial(name: str, values: Floats) -> bool:
    if len(values) < 2 or (values[:100] % 1).any() or (values % 1).any() or not np.ptp(values):
        return False
    if _ID.search(name):
        return True
    if len(np.unique(values)) < len(values):
        return bool(_NUMBERED.search(name) and (np.diff(values) >= 0).all())
    is_in_order = (np.diff(values) > 0).all() or (np.diff(values) < 0).all()
    is_run = len(values) >= _ENOUGH_RECORDS and (is_in_order or np.ptp(values) < 2 * len(values))
    return bool(is_run or _NUMBERED.search(name))


def refuse_copies(columns: dict[str, Floats], target: Floats) -> None:
    """Refuse a column that is the target itself, or its classes under other names or numbers."""
    if not columns or len(target) < _ENOUGH_RECORDS or not np.ptp(target):
        return
    order = np.argsort(target, kind="stable")
    is_same = np.diff(target[order]) == 0
    distinct = len(target) - is_same.sum()
    has_classes = distinct <= min(_MOST_CLASSES, len(target) / 2)
    for name, values in columns.items():
        renames = has_classes and np.array_equal(np.diff(values[order]) == 0, is_same)
        if np.array_equal(values, target) or (renames and len(np.unique(values)) == distinct):
            raise ToolboxError(
                f'the column "{name}" only repeats the target, so a model would copy it. {_REMEDY}'
            )
