"""The zones by which cells are summarised: polygons, a map of classes, or HEALPix cells."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.errors import ToolboxError
from toolbox.registry import Args
from toolbox.values import Block, Cells, Grid, Map, Operation, Table
from toolbox.values.base import drop_none
from toolbox.values.raster.masks import as_codes, has_value, positions_of
from toolbox.values.table.geometry import crs_of, has_geometry

DEEPEST = 24
Depth = Annotated[int, Field(ge=0, le=DEEPEST)]
_FEW_CODES, _FEW_MAPS = 1024, 4


class ZoneArgs(Args):
    polygons: Table | None = None
    """The zones as polygons, in any CRS. They may overlap, and a cell belongs to all that cover its
    centre."""
    zones: Map | None = None
    """The zones as a map of classes on the same grid, in place of polygons."""
    depth: Depth | None = None
    """The depth of nested HEALPix cells on WGS84 that serve as zones, in place of polygons or a map."""

    @model_validator(mode="after")
    def _check_one_kind_of_zone(self) -> Self:
        if len(self.given("polygons", "zones", "depth")) > 1:
            raise ToolboxError('give one of the inputs "polygons" and "zones", or the setting depth.')
        return self

    def locate(self, grid: Grid) -> Grid:
        """Give the grid the CRS of the polygons, if it has none of its own."""
        has_crs = self.polygons is not None and has_geometry(self.polygons)
        return grid.with_crs(crs_of(self.polygons)) if has_crs else grid

    def make_zone_maps(self, grid: Grid) -> list[Map]:
        """Make the map of zones, or several if polygons overlap. The zone of a polygon is its row number."""
        if self.polygons is None:
            healpix = None if self.depth is None else map_healpix_cells(grid, self.depth)
            return drop_none(self.zones, healpix)
        from toolbox.spatial.burning import burn_shape_rows, split_into_disjoint_sets
        from toolbox.spatial.placing import place_shapes_on

        shapes = place_shapes_on(self.polygons, grid)
        rows = np.arange(len(shapes))
        return [
            burn_shape_rows(np.where(np.isin(rows, some), shapes, np.array(None)), grid)
            for some in split_into_disjoint_sets(shapes)
        ]

    def make_zone_column(self, codes: Any) -> dict[str, Any]:
        """Make the column that identifies each zone. It holds category names if the zones have them."""
        named = (
            list(map(self.zones.class_name, codes))
            if self.zones is not None and self.zones.categories
            else codes
        )
        return {"zone" if self.zones is not None else "polygon" if self.depth is None else "healpix": named}


class InZones(NamedTuple):
    inside: Any
    """An index that picks the cells of a block that have a zone."""
    codes: Any
    """The codes of the zones. Some of them may have no cell in this block."""
    positions: Any
    """The position in `codes` of each picked cell's zone."""


def _group_by_zone(block: Block, zones: Map) -> InZones | None:
    inside: Any = has_value(block, zones)
    if not inside.any():
        return None
    inside = ... if inside.all() else inside  # picking all cells would copy them
    ids = block.read(zones).data[inside].ravel()
    if ids.dtype.kind == "f" and (ids != np.round(ids)).any():
        raise ToolboxError('"zones" must hold classes, as whole numbers. Reclassify it.')
    # Neighbours mostly share their zone, so only the first of each run is looked up.
    first = np.flatnonzero(np.concatenate([[True], ids[1:] != ids[:-1]]))
    codes, positions = positions_of(as_codes(ids[first]) if ids.dtype.kind == "f" else ids[first])
    # Each zone costs a sum for every class, so zones that do not occur are left out.
    if len(codes) > _FEW_CODES:
        occurs = np.bincount(positions) > 0
        codes, positions = codes[occurs], (np.cumsum(occurs) - 1)[positions]
    return InZones(inside, codes, positions.repeat(np.diff(first, append=len(ids))))


def group_by_each_zone_map(block: Block, maps: Sequence[Map]) -> Iterator[InZones]:
    """Group a block's cells by the zones of each map in turn.

    Overlapping polygons may need thousands of maps, so the block remembers only the first few.
    """
    for position, zones in enumerate(maps):
        if found := _group_by_zone(
            block if position < _FEW_MAPS else Block(block.window, block.shared), zones
        ):
            yield found


def require_crs_for_healpix(grid: Grid) -> None:
    if not (grid.crs and (grid.crs.is_geographic or grid.crs.is_projected)):
        raise ToolboxError(
            "HEALPix cells need a stack with a CRS that places it on the earth. Give it with the reader "
            "option crs."
        )


def map_healpix_cells(grid: Grid, depth: int) -> Map:
    """Map the id of the HEALPix cell that holds each cell's centre."""
    require_crs_for_healpix(grid)
    return Map(_Healpix(grid, depth), None, "", np.dtype(np.int64))


class _Healpix(Operation):
    def __init__(self, grid: Grid, depth: int) -> None:
        self.grid, self.depth = grid, depth

    def compute(self, block: Block, output: None) -> Cells:
        from toolbox.spatial.healpix import NO_CELL, find_healpix_ids

        ids = find_healpix_ids(self.grid, block.window, self.depth)
        return np.ma.MaskedArray(ids, ids == NO_CELL)
