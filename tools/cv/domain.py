"""The kind of value `domain`: where a model will predict."""

from pathlib import Path
from typing import Any

import numpy as np

from toolbox.errors import ToolboxError, located
from toolbox.paths import TABLE_ENDINGS
from toolbox.registry import Kind, kind_for, kind_holding, register_kind
from toolbox.spatial.cell_drawing import draw
from toolbox.spatial.cell_picking import centres
from toolbox.spatial.places import Places, extent_text
from toolbox.values import Stack, Table, Value

_PLACES = 5000
_VECTOR_FILES = (*TABLE_ENDINGS, ".json")


class Domain(Value):
    """The cells of a map or stack that have data; or points; or polygons."""

    def __init__(self, source: Stack | Table) -> None:
        self.source = source
        self._places: dict[int, Places] = {}

    def places(self, records: Places, seed: int) -> Places:
        """Points that stand for it. They must lie where the records do."""
        with located('input "domain"'):
            if seed not in self._places:
                self._places[seed] = self._drawn(seed)
        places = self._places[seed]
        ours, theirs = records.to_crs(places.crs).xy, places.xy
        low, high = np.fmin.reduce(ours, axis=1), np.fmax.reduce(ours, axis=1)
        if not ((low <= theirs.max(axis=1)) & (high >= theirs.min(axis=1))).all():
            raise ToolboxError(
                f"the records and the domain do not overlap. The records span {extent_text(*ours)}, and the "
                f"domain {extent_text(*theirs)}. Check their CRS, and whether x and y are swapped."
            )
        return places

    def _drawn(self, seed: int) -> Places:
        source = self.source
        if isinstance(source, Stack):
            places = centres(source.grid, draw(source.grid, source.layers, _PLACES, seed).cells)
        else:
            places = Places.required(source)
            if source.geom_type.str.contains("Polygon").any():
                places = Places(_inside(source, seed), places.crs)
        places = places[np.isfinite(places.xy).all(axis=0)]
        if not places.xy.size:
            raise ToolboxError("it is empty: no cell has data, or no point a location.")
        return places

    def __repr__(self) -> str:
        return "<domain>"


def _inside(polygons: Table, seed: int) -> Any:
    import geopandas

    whole = geopandas.GeoSeries([polygons.make_valid().union_all()])
    return whole.sample_points(_PLACES, rng=seed).get_coordinates().to_numpy().T


def _as_domain(given: Any) -> Domain | None:
    if isinstance(given, Domain):
        return None
    is_file = isinstance(given, str | Path) and Path(given).suffix.lower() in _VECTOR_FILES
    table, stack = kind_for(Table), kind_for(Stack)
    assert table and stack
    return Domain((table if is_file or kind_holding(given) is table else stack).take(given))


register_kind(Kind("domain", Domain, convert=_as_domain, also_takes=("map", "stack", "table")))
