"""Arranges the layers of a map or stack as CF variables, with their coordinates and attributes."""

import json
import warnings
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbox.io.raster.cf.axes import MAPPING_NAMES, role_of
from toolbox.io.raster.companions import PREDICTED
from toolbox.io.raster.gdal.file import opening
from toolbox.values import Grid, Map, Stack
from toolbox.values.raster.cf_names import CONVENTIONS, VariableNames, spell_word
from toolbox.values.raster.description import TAG, Description, as_tag
from toolbox.values.raster.palette import assign_colours
from toolbox.values.raster.times import bounds_of, moment_of

CONTENTS, REPORT = "toolbox_layers", "toolbox_support_report"
"""Attributes of the file: the layers in their order with their own names, and the report on their support."""
NAMING_FACTS = "time", "time_of_day", "calendar", "variable", "level"
"""The facts that tell which step a layer is, as it had them."""
_MAPPING, _ENDS = MAPPING_NAMES[0], "bnds"


class Coordinate(NamedTuple):
    dimensions: tuple[str, ...]
    values: NDArray[Any]
    attributes: dict[str, Any]


@dataclass
class CellVariable:
    name: str
    dimensions: tuple[str, ...]
    layers: Sequence[Map]
    """One for each time step, or else only one."""
    attributes: dict[str, Any] = field(default_factory=dict)
    is_support: bool = False

    def make_flags(self, dtype: np.dtype[Any]) -> dict[str, Any]:
        """Make CF's legend, whose codes have the type of the cells."""
        layer = self.layers[0]
        codes = [code for code in sorted(layer.categories) if np.array(code).astype(dtype) == code]
        if not codes:
            return {}
        colours = assign_colours(layer)
        return {
            "flag_values": np.array(codes, dtype),
            "flag_meanings": " ".join(spell_word(layer.categories[code].name) for code in codes),
            "flag_colors": " ".join(colours[code] for code in codes),
        }


class Layout:
    def __init__(self, raster: Map | Stack) -> None:
        self.grid = raster.grid
        self._plane, self.coordinates = _locate(self.grid)
        self.sizes = dict(zip(self._plane, self.grid.shape, strict=True))
        self._names = VariableNames([*self._plane, _MAPPING, _ENDS])
        self._time_axes: dict[Hashable, str] = {}
        groups = _group_steps(raster.layers)
        axes = [self._add_time_axis(steps) if steps[0].time else () for steps in groups]
        self.variables = [self._make_variable(*each) for each in zip(groups, axes, strict=True)]
        held_in = {layer: variable.name for variable in self.variables for layer in variable.layers}
        contents = [
            {"in": held_in[layer], "name": layer.name, **_name_step(layer)} for layer in raster.layers
        ]
        self.attributes = {"Conventions": CONVENTIONS, CONTENTS: json.dumps(contents)}
        self._add_support()

    def _make_variable(self, steps: Sequence[Map], axis: tuple[str, ...]) -> CellVariable:
        first = steps[0]
        is_step = first.time and first.variable
        title = "_".join(filter(None, [first.variable, first.level])) if is_step else first.name
        # Readers would take such a variable for a coordinate, or for the bounds of one.
        misleads = title.endswith(("_bnds", "_bounds")) or (
            role_of(title, {}) and self._plane[0] not in self.coordinates
        )
        name = self._names.take(f"{title}_layer" if misleads else title)
        attributes = {"long_name": first.label or title, **self._describe(first)}
        return CellVariable(name, (*axis, *self._plane), steps, attributes)

    def _describe(self, layer: Map) -> dict[str, Any]:
        attributes = {TAG: _tag_shared_facts(layer)}
        if layer.units and not layer.is_categorical:  # Flags with units would mean missing measurements.
            attributes["units"] = layer.units
        if _MAPPING in self.coordinates:
            attributes |= {"grid_mapping": _MAPPING, "coordinates": _MAPPING}
        return attributes

    def _add_time_axis(self, steps: Sequence[Map]) -> tuple[str]:
        """Variables with the same times share their axis."""
        key = tuple((step.calendar, moment_of(step).isoformat(), step.time_bounds) for step in steps)
        if key not in self._time_axes:
            name = self._time_axes[key] = self._names.take("time")
            self.coordinates[name], ends = _make_time_axis(name, steps)
            self.sizes[name] = len(steps)
            if ends is not None:
                bounds = self.coordinates[name].attributes["bounds"] = self._names.take(f"{name}_{_ENDS}")
                self.coordinates[bounds], self.sizes[_ENDS] = Coordinate((name, _ENDS), ends, {}), 2
        return (self._time_axes[key],)

    def _add_support(self) -> None:
        """Variables with the same states share them. States that all steps share have no time axis."""
        users: dict[tuple[tuple[str, ...], tuple[Map, ...]], list[CellVariable]] = {}
        for variable in self.variables:
            states = tuple(layer.states for layer in variable.layers if layer.states is not None)
            if len(variable.layers) > 1 and len(set(states)) == 1:
                users.setdefault((self._plane, states[:1]), []).append(variable)
            elif states:
                users.setdefault((variable.dimensions, states), []).append(variable)
        for (dimensions, states), variables in users.items():
            name = self._names.take("support" if len(users) == 1 else f"{variables[0].name}_support")
            attributes = {"long_name": "support", "standard_name": "status_flag", **self._describe(states[0])}
            self.variables.append(CellVariable(name, dimensions, states, attributes, is_support=True))
            for variable in variables:
                variable.attributes |= {"ancillary_variables": name, PREDICTED: name}


def _name_step(layer: Map) -> dict[str, str]:
    return {fact: value for fact in NAMING_FACTS if (value := getattr(layer, fact))}


def _tag_shared_facts(layer: Map) -> str:
    return as_tag(replace(layer, **Description().step_facts()))


def _group_steps(layers: Sequence[Map]) -> list[list[Map]]:
    """Group the steps that can share a variable, in the order of time. Any other layer is on its own."""
    groups: dict[Hashable, list[Map]] = {}
    seen: Counter[Hashable] = Counter()
    for layer in layers:
        key: Hashable = layer
        if layer.time and layer.variable:
            alike = layer.calendar, _tag_shared_facts(layer), not layer.time_bounds, not layer.support
            key = layer.variable, layer.level, alike
            seen[step := (key, moment_of(layer).isoformat())] += 1
            key = key, seen[step]  # An axis holds no time twice.
        groups.setdefault(key, []).append(layer)
    return [sorted(steps, key=moment_of) if len(steps) > 1 else steps for steps in groups.values()]


def _make_time_axis(name: str, steps: Sequence[Map]) -> tuple[Coordinate, NDArray[Any] | None]:
    """Count in the longest unit that makes all times whole, so that no reader rounds one."""
    import cftime

    moments = [moment_of(step) for step in steps]
    ends = [end for step in steps for end in bounds_of(step) or ()]
    calendar, since = moments[0].calendar, "since 1970-01-01"
    seconds = np.rint(cftime.date2num([*moments, *ends], f"seconds {since}", calendar))
    lengths = {"days": 86_400, "hours": 3600, "seconds": 1}
    unit = next(unit for unit, length in lengths.items() if not (seconds % length).any())
    values, bounds = np.split(seconds / lengths[unit], [len(steps)])
    attributes = {"standard_name": "time", "axis": "T", "units": f"{unit} {since}", "calendar": calendar}
    return Coordinate((name,), values, attributes), bounds.reshape(-1, 2) if ends else None


def _locate(grid: Grid) -> tuple[tuple[str, str], dict[str, Coordinate]]:
    """Name the dimensions of the rows and columns, and make the coordinates that place them."""
    import pyproj

    # GDAL heeds the transform only beside a CRS, which may be empty.
    mapping = {"spatial_ref": "", "GeoTransform": " ".join(repr(float(n)) for n in grid.transform.to_gdal())}
    y, x = ({"axis": a.upper(), "standard_name": f"projection_{a}_coordinate"} for a in "yx")
    plane = "y", "x"
    if grid.crs:
        crs = pyproj.CRS.from_wkt(grid.crs.to_wkt(version="WKT2_2019"))
        mapping |= _describe_crs(crs)
        rotates_pole = mapping.get("grid_mapping_name") == "rotated_latitude_longitude"
        if rotates_pole:
            y |= {"standard_name": "grid_latitude", "units": "degrees"}
            x |= {"standard_name": "grid_longitude", "units": "degrees"}
        elif crs.is_geographic and np.isclose(grid.crs.units_factor[1], np.pi / 180):
            plane = plane if grid.is_rotated else ("lat", "lon")
            y |= {"standard_name": "latitude", "units": "degrees_north"}
            x |= {"standard_name": "longitude", "units": "degrees_east"}
        elif not crs.is_geographic:
            unit, metres = grid.crs.units_factor
            y["units"] = x["units"] = "m" if metres == 1 else unit.replace(" ", "_")
    coordinates = {_MAPPING: Coordinate((), np.array(0, np.int32), mapping)}
    if grid.is_placed and not grid.is_rotated:
        rows, columns = (np.arange(size) + 0.5 for size in grid.shape)
        coordinates[plane[0]] = Coordinate(plane[:1], grid.coordinates(rows, 0)[1], y)
        coordinates[plane[1]] = Coordinate(plane[1:], grid.coordinates(0, columns)[0], x)
    return plane, coordinates


def _describe_crs(crs: Any) -> dict[str, Any]:
    """CF's parameters are for readers that know no WKT. They are left out if they would lose something."""
    with opening, warnings.catch_warnings(record=True) as losses:
        warnings.simplefilter("always")
        parameters = crs.to_cf()
    wkt = dict.fromkeys(["crs_wkt", "spatial_ref"], crs.to_wkt())
    return wkt if losses else parameters | wkt
