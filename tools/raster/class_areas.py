"""Sums the area of each class in each zone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from toolbox.errors import ToolboxError
from toolbox.values import Map
from toolbox.values.raster.masks import as_codes, positions_of

_MOST_AREAS = 2**27


class ClassAreas(NamedTuple):
    """An entry for each pair of a zone and a code that occurs. Other pairs take no memory."""

    zones: Any
    codes: Any
    figures: Any
    """Sums as (figure, entry). The first is an area or a count, and it is above 0."""

    @classmethod
    def merge(cls, parts: Sequence["ClassAreas"]) -> "ClassAreas":
        """Add up the entries of the same pair."""
        return _add_up(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))

    def arrange(self, zones: Any, codes: Any) -> Any:
        """Give (figure, code, zone) for ascending zones and codes, with 0 for a pair that does not occur."""
        dense = np.zeros((len(self.figures), len(codes), len(zones)))
        dense[:, np.searchsorted(codes, self.codes), np.searchsorted(zones, self.zones)] = self.figures
        return dense


def sum_class_areas(layer: Map, zones: Any, codes: Any, areas: Any) -> ClassAreas:
    """Sum the areas by zone and class, given the zone, the code and the area of each cell."""
    if codes.dtype.kind == "f" and (codes % 1).any():
        raise ToolboxError(
            f'"{layer.name}" is said to hold classes, but has fractions. Read it with the option '
            "categorical: false."
        )
    return _add_up(zones, codes if codes.dtype == np.uint64 else as_codes(codes), areas[None])


def merge_class_areas(layer: Map, parts: list[ClassAreas], zone_count: int) -> ClassAreas:
    merged = ClassAreas.merge(parts)
    _list_codes(layer, merged, zone_count)  # it refuses too many before the pass ends
    return merged


def _add_up(zones: Any, codes: Any, figures: Any) -> ClassAreas:
    if not codes.size:
        return ClassAreas(zones, codes, figures)
    (zone_codes, zone), (class_codes, own) = positions_of(zones), positions_of(codes)
    pairs, pair = positions_of(zone * len(class_codes) + own)
    totals = np.array([np.bincount(pair, figure, len(pairs)) for figure in figures])
    occurs = totals[0] > 0
    zone, own = np.divmod(pairs[occurs], len(class_codes))
    return ClassAreas(zone_codes[zone], class_codes[own], totals[:, occurs])


def make_class_columns(layer: Map, found: ClassAreas, zones: Any) -> dict[str, Any]:
    """Make a column for each class that has a name or occurs. Codes that share a name share a column."""
    codes = _list_codes(layer, found, len(zones))
    (areas,) = found.arrange(zones, codes)
    columns: dict[str, Any] = {}
    for each, own in zip(codes.tolist(), areas, strict=True):
        name = f"{layer.name}_{layer.class_name(each)}_area"
        columns[name] = columns.get(name, 0) + own
    return columns


def _list_codes(layer: Map, found: ClassAreas, zone_count: int) -> Any:
    codes = np.union1d(found.codes, np.array(list(layer.categories), found.codes.dtype))
    if len(codes) * zone_count > _MOST_AREAS:
        raise ToolboxError(
            f'"{layer.name}" has {len(codes):,} classes or more, too many for a column each in '
            f"{zone_count:,} zones or more. A table takes at most {_MOST_AREAS:,} areas. Reclassify it."
        )
    return codes
