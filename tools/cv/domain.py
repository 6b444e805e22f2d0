"""Defines the kind of value `domain`, which says where a model will predict."""

from pathlib import Path
from typing import Any

import numpy as np

from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Kind, find_kind_for, find_kind_holding, register_kind
from toolbox.spatial.cell_drawing import draw
from toolbox.spatial.cell_picking import locate_centres
from toolbox.spatial.places import Places, format_extent
from toolbox.spatial.seams import Extent, find_shortest_span
from toolbox.values import Stack, Table, Value
from toolbox.values.python_types import StackLike, TableLike
from toolbox.values.table.geometry import crs_of, split_multipoints

_PLACES = 5000
_STEP = 0.002  # radians


class Domain(Value):
    """The area to predict, given as points, as polygons, or as the cells with data of a map or stack."""

    def __init__(self, source: Stack | Table) -> None:
        self.source = source
        self._places: dict[int, Places] = {}

    def places(self, records: Places, seed: int) -> Places:
        """Draw points that represent the domain. It is an error if they do not overlap the records."""
        with locate_errors('input "domain"'):
            if seed not in self._places:
                self._places[seed] = self._draw_places(seed)
        places = self._places[seed]
        ours, theirs = records.to_crs(places.crs).xy, places.xy
        if not _overlap(ours, theirs, places.crs or records.crs):
            raise ToolboxError(
                f"the records and the domain do not overlap. The records span {format_extent(*ours)}, "
                "and the "
                f"domain {format_extent(*theirs)}. Check their CRS, and whether x and y are swapped."
            )
        return places

    def _draw_places(self, seed: int) -> Places:
        source = self.source
        if isinstance(source, Stack):
            places = locate_centres(source.grid, draw(source.grid, source.layers, _PLACES, seed).cells)
        else:
            places = Places.require_from(split_multipoints(source))
            if source.geom_type.str.contains("Polygon").any():
                places = Places(_spread_points_inside(source, seed), places.crs)
        places = places[np.isfinite(places.xy).all(axis=0)]
        if not places.xy.size:
            raise ToolboxError("it is empty: no cell has data, or no point a location.")
        return places

    def __repr__(self) -> str:
        return "<domain>"


def _overlap(ours: Any, theirs: Any, crs: str | None) -> bool:
    from toolbox.spatial.ground import turn_of

    turn, extents = turn_of(crs), []
    for x, y in (xy[:, np.isfinite(xy).all(axis=0)] for xy in (ours, theirs)):
        if not x.size:
            return False
        west, east = find_shortest_span(x, x, turn) if turn else (x.min(), x.max())
        extents.append(Extent(west, y.min(), east, y.max()))
    return bool(extents[0].repeat_over(extents[1], turn))


def _spread_points_inside(polygons: Table, seed: int) -> Any:
    """Draw points that are spread evenly over the ground that the polygons cover."""
    import geopandas
    import shapely

    from toolbox.spatial.ground import ground_of
    from toolbox.spatial.placing import mend_own

    crs = crs_of(polygons)
    whole = shapely.union_all(shapely.make_valid(mend_own(np.asarray(polygons.geometry.array), crs)))
    unit = ground_of(crs).unit if crs and ground_of(crs).crs.is_geographic else None
    if unit:  # With the sine of the latitude as y, equal areas on the ground are equal in the plane.
        dense = shapely.segmentize(whole, _STEP / unit)
        whole = shapely.make_valid(
            shapely.transform(dense, lambda x, y: (x, np.sin(y * unit) / unit), interleaved=False)
        )
    parts = geopandas.GeoSeries([part for part in shapely.get_parts(shapely.get_parts(whole)) if part.area])
    # Each part is drawn from on its own, as islands on both sides of a seam span a box that is nearly empty.
    counts = np.random.default_rng(seed).multinomial(_PLACES, parts.area / parts.area.sum())
    x, y = (
        parts[counts > 0]
        .sample_points(counts[counts > 0], rng=np.random.default_rng(seed))
        .get_coordinates()
        .to_numpy()
        .T
    )
    return np.array([x, np.arcsin(y * unit) / unit if unit else y])


def _as_domain(given: Any) -> Domain | None:
    if isinstance(given, Domain):
        return None
    table, stack = find_kind_for(Table), find_kind_for(Stack)
    assert table and stack
    is_file = isinstance(given, str | Path) and Path(given).suffix.lower() in (*table.endings, ".json")
    return Domain((table if is_file or find_kind_holding(given) is table else stack).take(given))


register_kind(
    Kind(
        "domain",
        Domain,
        convert=_as_domain,
        given_as=StackLike | TableLike,
        also_takes=("map", "stack", "table"),
    )
)
