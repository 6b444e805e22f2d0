"""The area of each class in each zone."""

from typing import Any, NamedTuple

import numpy as np

from toolbox.errors import ToolboxError
from toolbox.values import Map
from toolbox.values.masks import as_codes, positions_of

_MOST_AREAS = 2**27


class ClassAreas(NamedTuple):
    """An entry for each pair of a zone and a code that occurs in a block."""

    zones: Any
    codes: Any
    areas: Any


def sum_class_areas(layer: Map, zones: Any, codes: Any, areas: Any) -> ClassAreas:
    """From the zone, the code and the area of each cell."""
    if codes.dtype.kind == "f" and (codes % 1).any():
        raise ToolboxError(
            f'"{layer.name}" is said to hold classes, but has fractions. Read it with the option '
            "categorical: false."
        )
    codes = codes if codes.dtype == np.uint64 else as_codes(codes)
    if not codes.size:
        return ClassAreas(zones, codes, areas)
    (zone_codes, zone), (class_codes, own) = positions_of(zones), positions_of(codes)
    pairs, pair = positions_of(zone * len(class_codes) + own)
    totals = np.bincount(pair, areas, len(pairs))
    zone, own = np.divmod(pairs[totals > 0], len(class_codes))
    return ClassAreas(zone_codes[zone], class_codes[own], totals[totals > 0])


def class_columns(layer: Map, parts: list[ClassAreas], zones: Any) -> dict[str, Any]:
    """A column for each class that has a name or occurs. Codes that share a name share a column."""
    zone, code, area = map(np.concatenate, zip(*parts, strict=True))
    codes = np.union1d(code, np.array(list(layer.categories), code.dtype))
    if len(codes) * len(zones) > _MOST_AREAS:
        raise ToolboxError(
            f'"{layer.name}" has {len(codes):,} classes, too many for a column each in {len(zones):,} zones. '
            "Reclassify it."
        )
    areas = np.zeros((len(codes), len(zones)))
    np.add.at(areas, (np.searchsorted(codes, code), np.searchsorted(zones, zone)), area)
    columns: dict[str, Any] = {}
    for each, own in zip(codes.tolist(), areas, strict=True):
        name = f"{layer.name}_{layer.class_name(each)}_area"
        columns[name] = columns.get(name, 0) + own
    return columns
