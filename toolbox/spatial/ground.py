"""Measures true metres and square metres in any CRS.

A projection's own units are used if they are within 1% of the distances on the ground, as those of UTM and of
national grids are. So a 30 m cell has 900 m². Anything else is measured on the ellipsoid.
"""

import re
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyproj

from toolbox.array_types import Floats
from toolbox.errors import ToolboxError
from toolbox.spatial.sphere import EARTH_RADIUS, convert_arc_to_chord, convert_chord_to_arc
from toolbox.values.crs import NEEDS_CRS, is_same_crs, to_horizontal
from toolbox.values.grid import Grid, Window

_NEAR_TRUE = 0.01
_COARSEST_DEGREES = 10
_STEP = 10.0  # metres over which a projection's scale is measured


class Ground:
    """Relates the coordinates of one CRS to the earth."""

    def __init__(self, crs: str) -> None:
        self.crs = to_horizontal(crs)
        self.wkt: str = self.crs.to_wkt()
        self.unit = self.crs.axis_info[0].unit_conversion_factor
        """Metres, or radians on lon/lat, per unit of the coordinates."""
        self.is_local = self.crs.geodetic_crs is None
        self.geod = self.crs.get_geod() or pyproj.Geod(ellps="WGS84")

    @property
    def rough_metres(self) -> float:
        """The metres per unit of the coordinates, at the equator or at the centre of the projection."""
        return float(self.unit * (self.geod.a if self.crs.is_geographic else 1))

    @cached_property
    def lonlat(self) -> str:
        """The lon/lat CRS on which this CRS is based, as WKT."""
        return str((self.crs if self.crs.is_geographic else self.crs.geodetic_crs).to_wkt())

    @cached_property
    def central_meridian(self) -> float:
        """The central meridian in radians. The seam of a world map lies opposite it."""
        conversion = self.crs.coordinate_operation if self.crs.is_projected else None
        found = (
            p for p in (conversion.params if conversion else ()) if p.name.lower().startswith("longitude of")
        )
        return float(next((p.value * p.unit_conversion_factor for p in found), 0))

    @cached_property
    def turn(self) -> float | None:
        """The number of units after which x repeats.

        It is None except on lon/lat and cylindrical projections.
        """
        if self.crs.is_geographic:
            return float(round(2 * np.pi / self.unit, 6))
        method = self.crs.coordinate_operation.method_name if self.crs.is_projected else ""
        if not re.search("Mercator|Cylindrical", method) or re.search("Transverse|Oblique", method):
            return None
        x, _ = self.from_radians(self.central_meridian + np.array([-np.pi / 2, np.pi / 2]), np.zeros(2))
        return float(2 * abs(x[1] - x[0]))

    def from_radians(self, lon: Any, lat: Any) -> Floats:
        """Convert longitude and latitude in radians to x and y, or to NaN where the projection has none."""
        if self.is_local:
            return np.full((2, *np.shape(lon)), np.nan)
        angles = np.array([lon, lat]) / ground_of(self.lonlat).unit
        return angles if self.crs.is_geographic else _transform(angles, self.lonlat, self.wkt)

    def to_bearings(self, x: Floats, y: Floats, degrees: Floats) -> Floats:
        """Convert directions that are clockwise from the y axis to directions clockwise from true north."""
        lon, lat = self.radians(x, y)
        step, angle = _STEP / self.unit, np.radians(degrees)
        ahead = self.radians(x + step * np.sin(angle), y + step * np.cos(angle))
        return np.degrees(self.geod.inv(lon, lat, *ahead, radians=True)[0]) % 360

    def radians(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Convert x and y to longitude and latitude in radians, or to NaN where the projection has none."""
        if self.crs.is_geographic:
            return x * self.unit, y * self.unit
        lon, lat = _transform((x, y), self.wkt, self.lonlat) * ground_of(self.lonlat).unit
        return lon, lat

    def to_space(self, x: Floats, y: Floats) -> Floats:
        """Convert x and y to three coordinates in metres from the earth's centre, along the last axis."""
        lon, lat = self.radians(x, y)
        normal = self._compute_normal_radius(lat)
        ring, height = normal * np.cos(lat), normal * (1 - self.geod.es) * np.sin(lat)
        return np.stack([ring * np.cos(lon), ring * np.sin(lon), height], axis=-1)

    def to_longitude_and_north(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Convert x and y to a longitude from -pi to pi, and metres on the ground north of the equator."""
        lon, lat = self.radians(x, y)
        zeros = np.zeros_like(lat)
        north = self.geod.inv(zeros, zeros, zeros, lat, radians=True)[2] * np.sign(lat)
        return (lon + np.pi) % (2 * np.pi) - np.pi, north

    def compute_parallel_radius(self, north: Floats) -> Floats:
        """Compute the radius of the parallel that lies `north` metres from the equator."""
        zeros = np.zeros_like(north)
        lat = self.geod.fwd(zeros, zeros, zeros, north, radians=True)[1]
        radius: Floats = self._compute_normal_radius(lat) * np.cos(lat)
        return radius

    def keeps_lengths(self, x: Floats, y: Floats) -> bool:
        """Tell whether distances in the coordinates are close to true lengths at these places."""
        if self.is_local or self.crs.is_geographic:
            return self.is_local
        return _are_near_one(np.linalg.norm(self._measure_unit_steps(x, y), axis=-1))

    def keeps_areas(self, x: Floats, y: Floats) -> bool:
        if self.is_local or self.crs.is_geographic:
            return self.is_local
        return _are_near_one(np.linalg.norm(np.cross(*self._measure_unit_steps(x, y)), axis=-1))

    def compute_area_from_equator(self, lat: Floats) -> Floats:
        """Compute the square metres between the equator and a latitude, per radian of longitude."""
        sine, e = np.sin(np.clip(lat, -np.pi / 2, np.pi / 2)), np.sqrt(self.geod.es)
        stretch = np.arctanh(e * sine) / e if e else sine
        area: Floats = self.geod.b**2 / 2 * (sine / (1 - (e * sine) ** 2) + stretch)
        return area

    def to_chord(self, metres: float) -> float:
        """Convert a distance on the ground to the straight distance through the earth."""
        return convert_arc_to_chord(metres, EARTH_RADIUS)

    def to_arc(self, chord: Any) -> Any:
        return convert_chord_to_arc(chord, EARTH_RADIUS)

    def _compute_normal_radius(self, lat: Floats) -> Floats:
        radius: Floats = self.geod.a / np.sqrt(1 - self.geod.es * np.sin(lat) ** 2)
        return radius

    def _measure_unit_steps(self, x: Floats, y: Floats) -> Floats:
        step = _STEP / self.unit
        ends = np.stack([self.to_space(x + step, y), self.to_space(x, y + step)])
        return (ends - self.to_space(x, y)) / _STEP


@lru_cache(maxsize=32)
def ground_of(crs: str) -> Ground:
    return Ground(crs)


def turn_of(crs: str | None) -> float | None:
    """Return the period of x, such as 360 for degrees. Return None if x does not repeat or `crs` is None."""
    return ground_of(crs).turn if crs else None


def reproject_xy(xy: Floats, source: str, target: str) -> Floats:
    """Reproject coordinates. The result is NaN where the target CRS has no such place."""
    return xy if is_same_crs(source, target) else _transform(xy, source, target)


def _transform(xy: Any, source: str, target: str) -> Floats:
    moved = np.array(_make_transformer(source, target).transform(*xy))
    return np.where(np.isfinite(moved), moved, np.nan)


def _are_near_one(scales: Floats) -> bool:
    return bool((np.abs(scales[np.isfinite(scales)] - 1) <= _NEAR_TRUE).all())


@lru_cache(maxsize=32)
def _make_transformer(source: str, target: str) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError:
        first, second = (pyproj.CRS.from_user_input(crs).name for crs in (source, target))
        raise ToolboxError(
            f'nothing relates the CRS "{first}" to "{second}". Correct one with the reader option crs.'
        ) from None


@lru_cache(maxsize=16)
def _survey(grid: Grid) -> tuple[Ground, bool]:
    assert grid.wkt
    ground = ground_of(grid.wkt)
    return ground, ground.keeps_areas(*grid.sample_lattice())


def find_plane_unit(grid: Grid) -> float:
    """Find the metres per unit of a grid. It is 0 if the grid distorts lengths, and 1 if it has no CRS."""
    if grid.wkt is None:
        if grid.could_be_degrees and abs(grid.transform.a) <= _COARSEST_DEGREES:
            raise ToolboxError(NEEDS_CRS.format("the map has"))
        return 1.0
    ground = ground_of(grid.wkt)
    return ground.unit if ground.keeps_lengths(*grid.sample_lattice()) else 0.0


def find_regular_unit(grid: Grid) -> float:
    """Find the metres per unit of a grid, or 0 for lon/lat. Refuse a rotated or otherwise distorted grid."""
    unit = find_plane_unit(grid)
    if grid.is_rotated or not (unit or (grid.crs and grid.crs.is_geographic)):
        raise ToolboxError(
            "this grid is rotated, or its projection distorts lengths by more than 1%. Use raster.align to "
            "bring it to a local projection, such as UTM, or to lon/lat."
        )
    return unit


def compute_cell_areas(grid: Grid, window: Window) -> Floats:
    """Compute the square metres of each cell, or NaN without a CRS. The result broadcasts to the window."""
    if grid.crs is None:
        return np.full((1, 1), np.nan)
    ground, is_true = _survey(grid)
    if is_true:
        return np.full((1, 1), abs(grid.transform.determinant) * ground.unit**2)
    rows = np.arange(window.top, window.top + window.height + 1)[:, None]
    if ground.crs.is_geographic and not grid.is_rotated:
        bands = np.diff(ground.compute_area_from_equator(grid.coordinates(rows, 0)[1] * ground.unit), axis=0)
        return np.abs(bands * grid.transform.a * ground.unit)
    columns = np.arange(window.left, window.left + window.width + 1)
    corners = ground.to_space(*grid.coordinates(rows, columns))
    diagonals = corners[1:, 1:] - corners[:-1, :-1], corners[1:, :-1] - corners[:-1, 1:]
    return np.nan_to_num(np.linalg.norm(np.cross(*diagonals), axis=-1) / 2)


def compute_cell_weights(grid: Grid, window: Window) -> Floats:
    """Compute the square metres of each cell. Without a CRS, every cell counts as 1."""
    return np.nan_to_num(compute_cell_areas(grid, window), nan=1)
