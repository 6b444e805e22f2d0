"""Where the cells of an xarray variable lie, from its coordinates and its grid mapping."""

import re
from collections.abc import Hashable, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.crs import CRS

from toolbox.errors import ToolboxError
from toolbox.io.raster.attributes import parse_numbers
from toolbox.values import Grid
from toolbox.values.crs import as_grid_crs, could_be_degrees
from toolbox.values.raster.units import to_metres

if TYPE_CHECKING:
    import xarray as xr

_ROLES = {  # by the units, the standard name and the name
    "lon": ("degrees?_? ?e(ast)?", "longitude", "(nav_|x)?lon(g|s|gitude)?"),
    "lat": ("degrees?_? ?n(orth)?", "latitude", "(nav_|x)?lat(s|itude)?"),
    "x": ("(?!)", "projection_x_coordinate|grid_longitude", "xc?|easting|rlon"),
    "y": ("(?!)", "projection_y_coordinate|grid_latitude", "yc?|northing|rlat"),
}
MAPPING_NAMES = "spatial_ref", "crs"
_CRS_ATTRIBUTES = (
    "crs_wkt", "spatial_ref", "esri_pe_string", "proj:wkt2", "proj:code", "proj:epsg", "_CRS", "crs", "proj4",
    "proj4_params", "proj4text", "epsg_code",
)  # fmt: skip
_OFF_BY_CELLS = 0.05  # the rows of a Gaussian grid are within 0.02
_ROUNDING = 1e-8  # of a cell
_FINEST_FRACTION = 36_000


class Placement(NamedTuple):
    dimensions: tuple[Hashable, Hashable]
    """Those of the rows and of the columns."""
    grid: Grid


def role_of(name: Hashable, attributes: Mapping[Any, Any]) -> str | None:
    """lon, lat, x or y. What the attributes say comes before the name."""
    standard, units = (str(attributes.get(key, "")) for key in ("standard_name", "units"))
    for position, text in ((1, standard), (0, units), (2, str(name))):
        for role, patterns in _ROLES.items():
            if re.fullmatch(patterns[position], text.strip(), re.IGNORECASE):
                is_in_degrees = position == 2 and units.lower() in ("degree", "degrees", "deg")
                return {"x": "lon", "y": "lat"}.get(role, role) if is_in_degrees and len(text) == 1 else role
    return {"X": "x", "Y": "y"}.get(str(attributes.get("axis", "")).upper())


def has_axes(array: "xr.DataArray") -> bool:
    roles = {role_of(name, array[name].attrs) for name in (*array.dims, *array.coords) if array[name].ndim}
    return bool(roles & {"x", "lon"} and roles & {"y", "lat"})


def place(array: "xr.DataArray", stated: CRS | None, has_stated_crs: bool) -> Placement:
    """Coordinates outlive a slice, which a stored transform may not. So they come first.

    They are converted to the units of the `stated` CRS, if the user gave one.
    """
    mapping = _find_grid_mapping(array)
    crs, stored = _crs_of(mapping, array.attrs, has_stated_crs), parse_numbers(mapping.get("GeoTransform"))
    transform = Affine.from_gdal(*stored) if len(stored) == 6 else None
    axes = {}
    for name, axis in sorted(array.coords.items(), key=lambda item: -item[1].ndim):
        if axis.ndim and axis.dtype.kind in "iuf" and (role := role_of(name, axis.attrs)):
            axes[role] = axis
    has_plane, has_lonlat = axes.keys() >= {"x", "y"}, axes.keys() >= {"lon", "lat"}
    if has_lonlat and not (has_plane and (crs or has_stated_crs)):
        x, y = axes["lon"], axes["lat"]
        if could_be_degrees(x.to_numpy() / 2, y.to_numpy()):
            if crs and not crs.is_geographic and transform:
                return _place_by_transform(array, transform, crs)
            crs = crs if crs and crs.is_geographic and not has_plane else CRS.from_epsg(4326)
    elif has_plane:
        x, y = axes["x"], axes["y"]
        if x.attrs.get("standard_name") == "grid_longitude" and not (crs or has_stated_crs):
            raise ToolboxError(
                "its axes have a rotated pole, but no grid mapping. Give it with the option crs.", about="crs"
            )
    else:
        return _without_known_axes(array, transform, stated or crs)
    return _place_by_coordinates(x, y, transform, stated or crs)


def _find_spatial_dimensions(array: "xr.DataArray") -> tuple[Hashable, Hashable]:
    roles = {role_of(name, {}): name for name in array.dims}
    return roles.get("y", roles.get("lat", array.dims[-2])), roles.get("x", roles.get("lon", array.dims[-1]))


def _place_by_transform(array: "xr.DataArray", transform: Affine | None, crs: CRS | None) -> Placement:
    rows, columns = _find_spatial_dimensions(array)
    return Placement(
        (rows, columns), Grid(array.sizes[rows], array.sizes[columns], transform or Affine.identity(), crs)
    )


def _without_known_axes(array: "xr.DataArray", transform: Affine | None, crs: CRS | None) -> Placement:
    rows, columns = _find_spatial_dimensions(array)
    if all(name in array.coords and array[name].dtype.kind in "iuf" for name in (rows, columns)):
        return _place_by_coordinates(array[columns], array[rows], transform, crs)
    return _place_by_transform(array, transform, crs)


def _find_grid_mapping(array: "xr.DataArray") -> Mapping[Any, Any]:
    named = str(array.attrs.get("grid_mapping") or array.encoding.get("grid_mapping") or "").split(":")[0]
    return next((array[name].attrs for name in (named, *MAPPING_NAMES) if name in array.coords), {})


def _crs_of(mapping: Mapping[Any, Any], attributes: Mapping[Any, Any], is_stated: bool) -> CRS | None:
    import pyproj

    for given in (source.get(key) for source in (mapping, attributes) for key in _CRS_ATTRIBUTES):
        given = given.get("wkt") or given.get("url") if isinstance(given, dict) else given
        if isinstance(given, str | int | np.integer) and given:
            try:
                return as_grid_crs(pyproj.CRS.from_user_input(given))
            except pyproj.exceptions.CRSError:
                continue
    if "grid_mapping_name" not in mapping:
        return None
    if (
        mapping["grid_mapping_name"] == "latitude_longitude"
        and mapping.get("semi_major_axis", 6378137) == 6378137
    ):
        return CRS.from_epsg(4326)
    try:
        return as_grid_crs(pyproj.CRS.from_cf(dict(mapping)))
    except (pyproj.exceptions.CRSError, KeyError, ValueError) as error:
        if is_stated:
            return None
        raise ToolboxError(
            f"its grid mapping gives no CRS ({error}). Give it with the option crs.", about="crs"
        ) from None


def _place_by_coordinates(
    x: "xr.DataArray", y: "xr.DataArray", stored: Affine | None, crs: CRS | None
) -> Placement:
    x, y = (axis[(0,) * (axis.ndim - 2)] for axis in (x, y))  # some models repeat them for each time step
    if x.ndim == y.ndim == 1 and x.dims != y.dims:
        (width, west), (height, north) = (
            _fit_axis(_to_crs_units(x, crs, True), x, stored.a if stored else None),
            _fit_axis(_to_crs_units(y, crs, False), y, stored.e if stored else None),
        )
        transform = Affine(width, 0, west, 0, height, north)
        if stored and stored.almost_equals(transform, _ROUNDING * min(abs(width), abs(height))):
            transform = stored  # It has the last digits, which the centres have lost.
        return Placement((y.dims[0], x.dims[0]), Grid(y.size, x.size, transform, crs))
    if x.ndim == y.ndim == 2 and set(x.dims) == set(y.dims) and min(x.shape) > 1:
        if np.ptp(x.to_numpy()[0]) == 0:  # x runs down the rows
            x = x.transpose()
        y = y.transpose(*x.dims)
        xs, ys = _to_crs_units(x, crs, True), _to_crs_units(y, crs, False)
        if not (np.ptp(xs, axis=0).any() or np.ptp(ys, axis=1).any()):
            return _place_by_coordinates(x[0], y[:, 0], stored, crs)
        if grid := _fit_plane(xs, ys, crs):
            return Placement((x.dims[0], x.dims[1]), grid)
    raise ToolboxError(
        f'the coordinates "{x.name}" and "{y.name}" are curvilinear or scattered, and form no regular grid. '
        "Regrid it, for example with cdo remapbil. If it has x and y axes too, give their CRS with the "
        "option crs.",
        about="crs",
    )


def _to_crs_units(axis: "xr.DataArray", crs: CRS | None, is_x: bool) -> NDArray[np.float64]:
    values = axis.to_numpy().astype(np.float64)
    values = values * axis.attrs.get("scale_factor", 1) + axis.attrs.get("add_offset", 0)
    if crs and crs.is_geographic:
        for along in range(values.ndim if is_x else 0):  # longitudes may jump at 180 or at 0
            values = np.unwrap(values, period=360, axis=along) if values.shape[along] > 2 else values
        return values
    units = str(axis.attrs.get("units", ""))
    if crs and units.startswith("rad"):
        raise ToolboxError(
            f'the coordinates "{axis.name}" are angles of a sensor. Regrid it onto a map grid.'
        )
    metres = to_metres(units) if units else None
    factor = metres / (crs.units_factor[1] if crs else 1) if metres else 1
    return values if abs(factor - 1) < 1e-5 else values * factor


def _fit_axis(
    centres: NDArray[np.float64], axis: "xr.DataArray", stored_step: float | None
) -> tuple[float, float]:
    """The step and the outer edge."""
    if len(centres) == 1 and stored_step:
        return stored_step, float(centres[0]) - stored_step / 2
    counts = np.arange(len(centres))
    step = float(centres[-1] - centres[0]) / max(len(centres) - 1, 1)
    first, rounding = float(centres[0]), 0.0
    if axis.dtype == np.float32 and np.isfinite(centres).all() and step:
        # Single precision blurs the cell size, which is nearly always a plain fraction such as 1/120.
        rounding = float(np.spacing(np.float32(np.abs(centres).max())))
        step, first = np.polyfit(counts, centres, 1).tolist()
        plain = _find_plain_fraction(step, 2 * rounding / counts[-1])
        start = _find_plain_fraction(float(np.mean(centres - plain * counts)), rounding / 2)
        if np.abs(start + plain * counts - centres).max() <= 1.5 * rounding:
            step, first = plain, start
    if not step or not np.abs(first + step * counts - centres).max() <= _OFF_BY_CELLS * abs(step) + rounding:
        cause = "are not evenly spaced" if len(centres) > 1 else "have one value, which gives no cell size"
        raise ToolboxError(f'the coordinates "{axis.name}" {cause}. Regrid it onto a regular grid.')
    return step, first - step / 2


def _find_plain_fraction(value: float, slack: float) -> float:
    """The fraction with the smallest denominator, roughly, that is within `slack` of the value."""
    limits = (1, 10, 120, 1200, 7200, _FINEST_FRACTION)
    fractions = (float(Fraction(value).limit_denominator(limit)) for limit in limits)
    return next((fraction for fraction in fractions if abs(fraction - value) <= slack), value)


def _fit_plane(x: NDArray[np.float64], y: NDArray[np.float64], crs: CRS | None) -> Grid | None:
    """A rotated grid, if all these centres lie on one."""
    (a, b, c), (d, e, f) = (
        ((v[0, -1] - v[0, 0]) / (v.shape[1] - 1), (v[-1, 0] - v[0, 0]) / (v.shape[0] - 1), v[0, 0])
        for v in (x, y)
    )
    grid = Grid(
        x.shape[0], x.shape[1], Affine(*map(float, (a, b, c - (a + b) / 2, d, e, f - (d + e) / 2))), crs
    )
    if not abs(grid.transform.determinant) > 0:
        return None
    off = np.abs(np.array(grid.positions(x, y)) - np.indices(x.shape) - 0.5).max()
    return grid if off <= _OFF_BY_CELLS else None
