"""Proposes which columns of a table hold its coordinates. The user confirms them; no reader guesses."""

import re
from itertools import product
from typing import NamedTuple

import numpy as np

from toolbox.values.base import Table
from toolbox.values.crs import could_be_degrees
from toolbox.values.table.columns import as_numbers
from toolbox.values.table.description import description_of

_LON_LAT = "EPSG:4326"
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_FILLER = "(?:point|pt|utm|gps|map|pos|dec|decimal|dd|deg|coord|coords|coordinate|koord|wgs)?"
_DEGREES = "longitude|longitud|long|lon|lng", "latitude|latitud|lat"
_AXES = [
    _DEGREES,
    ("eastings?|rechtswert", "northings?|hochwert"),
    ("x", "y"),
    ("east", "north"),
]
"""The words for the two axes, with the plainest first. A column pairs only with one of its own line."""
_ALIASES = {"coords.x1": "coords x", "coords.x2": "coords y", "utm_e": "utm east", "utm_n": "utm north"}
_OTHER_DATUM = re.compile(r"nad|etrs|gda|sirgas|osgb|\bed\b")


class Coordinates(NamedTuple):
    x: str
    y: str
    crs: str | None
    """None unless the table shows it."""


def guess_coordinates(table: Table) -> Coordinates | None:
    """The pair of columns whose names and values fit best. None if there is none, or two fit equally."""
    described = description_of(table)
    if described.list_columns_with_role("x") and described.list_columns_with_role("y"):
        return Coordinates(
            described.list_columns_with_role("x")[0], described.list_columns_with_role("y")[0], described.crs
        )
    ranked: dict[tuple[int, bool, bool], list[Coordinates]] = {}
    for line, axes in enumerate(_AXES):
        easts, norths = (_find_axis_columns(axis, table) for axis in axes)
        for (x, rest), (y, other_rest) in product(easts.items(), norths.items()):
            if rest != other_rest:
                continue
            says_degrees = (axes is _DEGREES or "wgs" in rest) and not _OTHER_DATUM.search(rest)
            is_lon_lat = says_degrees and could_be_degrees(as_numbers(table[x]), as_numbers(table[y]))
            rank = line, bool(rest), x.isupper() != y.isupper()
            ranked.setdefault(rank, []).append(Coordinates(x, y, _LON_LAT if is_lon_lat else None))
    best = ranked[min(ranked)] if ranked else []
    return best[0] if len(best) == 1 else None


def _find_axis_columns(axis: str, table: Table) -> dict[str, str]:
    """The columns of numbers that are named for an axis, each with the rest of its name."""
    pattern = re.compile(rf"\b({_FILLER})(?:{axis})({_FILLER})\b")
    found = {}
    for name in table.columns:
        words = _ALIASES.get(name.lower()) or " ".join(_WORDS.findall(name)).lower()
        rest, count = pattern.subn(r"\1 \2", words, count=1)
        if count and _could_be_coordinates(table, name):
            found[name] = " ".join(rest.split())
    return found


def _could_be_coordinates(table: Table, name: str) -> bool:
    values = as_numbers(table[name])
    if values is None or not np.isfinite(values).any():
        return False
    # R calls its row numbers X. Some are missing where rows were filtered out.
    counts_up = len(values) > 1 and (values % 1 == 0).all() and (np.diff(values) > 0).all()
    return not (name == "X" and counts_up and values[0] >= 0 and values[-1] <= 10 * len(values))
