"""What a reader needs to find their way on a drawn map: its scale, north, and its meridians and parallels."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from toolbox.array_types import Floats
from toolbox.spatial.ground import Ground, ground_of, reproject_xy
from toolbox.values.grid import Grid

_SAME_SCALE, _USELESS_SCALE = 0.02, 0.3
_SAME_NORTH = np.radians(5)
_WORLD_DEGREES = 60
_STEP_METRES = 10.0
_VERTICES = 181


class GroundScale(NamedTuple):
    metres: float
    """The metres on the ground for each unit of x."""
    latitude: float | None = None
    """The parallel along which it holds, if it differs on others."""
    is_central: bool = False
    """Whether it holds only across the centre of the map."""


class Earth(Ground):
    """A ground whose angles are true latitudes, and longitudes from Greenwich.

    Those of a CRS may instead be about a rotated pole, as in regional climate models, or count from Paris.
    """

    def __init__(self, crs: str) -> None:
        super().__init__(crs)
        is_rotated = self.crs.is_geographic and self.crs.is_derived
        self.is_lonlat = self.crs.is_geographic and not is_rotated
        self._base = ground_of(self.crs.source_crs.to_wkt() if is_rotated else self.lonlat)
        prime = self._base.crs.prime_meridian
        self._prime = prime.longitude * prime.unit_conversion_factor
        self.central_meridian = ground_of(crs).central_meridian + self._prime
        self.turn = None if is_rotated else ground_of(crs).turn

    def radians(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        lon, lat = reproject_xy(np.array([x, y]), self.wkt, self._base.wkt) * self._base.unit
        return lon + self._prime, lat

    def from_radians(self, lon: Any, lat: Any) -> Floats:
        return reproject_xy(np.array([lon - self._prime, lat]) / self._base.unit, self._base.wkt, self.wkt)


_earth_of = lru_cache(maxsize=32)(Earth)


def find_earth(grid: Grid) -> Earth | None:
    """Find what relates a grid to the earth. A grid without a CRS or with a local one has nothing."""
    return _earth_of(grid.wkt) if grid.wkt and not ground_of(grid.wkt).is_local else None


def find_aspect(grid: Grid) -> float:
    """Find how much longer a unit of y must be drawn than a unit of x."""
    ground = find_earth(grid)
    if not (ground and ground.is_lonlat):
        return 1.0
    return 1 / max(0.05, float(np.cos(np.radians(_choose_parallel(grid, ground)))))


def measure_scale(grid: Grid) -> GroundScale | None:
    """Measure a map's scale on the ellipsoid. It has none without a CRS, or if no one figure is of use."""
    if not (ground := find_earth(grid)):
        return GroundScale(ground_of(grid.wkt).unit) if grid.wkt else None
    x, y = grid.coordinates(np.array([grid.height / 2]), np.array([grid.width / 2]))
    central = _measure_steps(ground, x, y)[0, 0]
    steps = _measure_steps(ground, *grid.sample_lattice()) / [[1], [find_aspect(grid)]]
    if not central > 0:
        return None
    error = np.nanmax(np.abs(steps / central - 1), initial=0)
    if error <= _SAME_SCALE:
        return GroundScale(float(central))
    if not ground.turn:
        return GroundScale(float(central), is_central=True) if error <= _USELESS_SCALE else None
    latitude = _choose_parallel(grid, ground)
    place = ground.from_radians(np.array([ground.central_meridian]), np.radians([latitude]))
    return GroundScale(float(_measure_steps(ground, *place)[0, 0]), latitude)


def _measure_steps(ground: Ground, x: Floats, y: Floats) -> Floats:
    """Measure the metres for a unit of x and for a unit of y, as (2, place)."""
    step = _STEP_METRES / ground.rough_metres
    ends = np.stack([ground.to_space(x + step, y), ground.to_space(x, y + step)])
    return np.linalg.norm(ends - ground.to_space(x, y), axis=-1) / step


def _choose_parallel(grid: Grid, ground: Ground) -> float:
    """Choose a round latitude near the middle. For a map of the world it is the equator."""
    latitudes = np.degrees(ground.radians(*grid.sample_lattice())[1]).clip(-90, 90)
    south, north = np.nanmin(latitudes), np.nanmax(latitudes)
    if south < 0 < north and north - south > _WORLD_DEGREES:
        return 0.0
    return float(np.round((south + north) / 2, max(0, int(np.ceil(-np.log10((north - south) / 4 or 1))))))


def find_north(grid: Grid) -> float | None:
    """Find the radians clockwise from the top of the drawn map to true north, at its centre.

    There is no answer if north lies in a clearly different direction somewhere else on the map.
    """
    if not (ground := find_earth(grid)):
        return None
    if ground.is_lonlat:
        return 0.0
    x, y = grid.sample_lattice()
    lon, lat = ground.radians(x, y)
    step = _STEP_METRES / ground.geod.a
    behind, ahead = (ground.from_radians(lon, np.clip(lat + s, -np.pi / 2, np.pi / 2)) for s in (-step, step))
    angles = np.arctan2(*(ahead - behind))
    central = float(angles[len(angles) // 2])
    return central if (np.cos(angles - central) >= np.cos(_SAME_NORTH)).all() else None


def find_degree_spans(grid: Grid) -> tuple[Floats, Floats]:
    """Find the least and the greatest longitude and latitude in the frame around a grid."""
    ground, (west, south, east, north) = find_earth(grid), grid.bounds
    assert ground
    x, y = np.reshape(np.meshgrid(np.linspace(west, east, 41), np.linspace(south, north, 41)), (2, -1))
    lon, lat = np.degrees(ground.radians(x, y))
    if not np.isfinite(lon).any():
        return np.array([-180.0, 180.0]), np.array([-90.0, 90.0])
    middle = lon[np.isfinite(lon)][np.isfinite(lon).sum() // 2]
    if not ground.is_lonlat:
        lon = (lon - middle + 180) % 360 - 180 + middle
    lons, lats = (np.array([np.nanmin(each), np.nanmax(each)]) for each in (lon, lat.clip(-90, 90)))
    if not ground.is_lonlat and np.ptp(lons) > 300:
        lons = np.degrees(ground.central_meridian) + np.array([-180, 180])
        pole_x, pole_y = ground.from_radians(np.full(2, ground.central_meridian), np.radians([-90, 90]))
        is_shown = (pole_x >= west) & (pole_x <= east) & (pole_y >= south) & (pole_y <= north)
        lats = np.where(is_shown, [-90, 90], lats)
    return lons, lats


def trace_degree_line(grid: Grid, lon: Any, lat: Any) -> Floats:
    """Trace a meridian or a parallel as (vertex, 2). Give a number for the one, and a span for the other."""
    ground = find_earth(grid)
    assert ground
    lon, lat = (np.linspace(np.min(each), np.max(each), _VERTICES) for each in (lon, lat))
    line = ground.from_radians(np.radians(lon), np.radians(lat.clip(-90, 90))).T
    west, south, east, north = grid.bounds
    if ground.turn and not ground.is_lonlat:
        line[:, 0] = np.unwrap(line[:, 0], period=ground.turn)
        line[:, 0] -= ground.turn * np.round((line[_VERTICES // 2, 0] - (west + east) / 2) / ground.turn)
    is_jump = np.hypot(*np.diff(line, axis=0).T) > max(east - west, north - south) / 3
    line[1:][is_jump] = np.nan
    return line
