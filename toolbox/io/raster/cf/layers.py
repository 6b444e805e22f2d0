"""Lazy maps from xarray's objects. netCDF files and Zarr stores are read through them."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from toolbox.base import names
from toolbox.base.provenance import record_sources
from toolbox.errors import ToolboxError, locate_errors
from toolbox.io.raster.alpha import apply_alpha
from toolbox.io.raster.attributes import (
    LOOKED_AT,
    describe,
    has_fractions,
    parse_numbers,
    read_valid_range,
    widen_range,
)
from toolbox.io.raster.cf.axes import MAPPING_NAMES, has_axes, place, role_of
from toolbox.io.raster.cf.cells import Position, Store, Variable
from toolbox.io.raster.cf.saved import Saved
from toolbox.io.raster.cf.steps import Step, name_layer, steps_of
from toolbox.io.raster.legends import Legend
from toolbox.io.raster.options import StackOptions
from toolbox.values import Map
from toolbox.values.raster.description import TAG
from toolbox.values.raster.sources import Decoding, choose_working_type

if TYPE_CHECKING:
    import xarray as xr

_NETCDF_FILL = 9.969209968386869e36  # what a cell holds that was never written
_FOR_EACH_BAND = {
    "scales": "scale_factor",
    "offsets": "add_offset",
    "units": "units",
    "long_name": "long_name",
}
_RANGES = "valid_range", "valid_min", "valid_max"
_STORED_NUMBERS = "_FillValue", "missing_value", "flag_values", *_RANGES
_LOOKED_AT = 64  # cells along each dimension


def is_xarray(value: object) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, xarray.DataArray | xarray.Dataset)


def from_xarray(value: Any, options: StackOptions) -> list[Map]:
    if hasattr(value, "data_vars"):
        return from_datasets([(value, None)], options)
    if value.ndim < 2:
        raise ToolboxError(f"a DataArray must have at least 2 dimensions, not {value.dims}.")
    if value.name and not options.contents.admit(str(value.name), options.variable):
        return []
    return _make_layers(value, options, None, None, {})


def from_datasets(datasets: "Sequence[tuple[xr.Dataset, Store | None]]", options: StackOptions) -> list[Map]:
    """Make the layers of the chosen variables. A prediction's support is no layer, unless it is chosen."""
    arrays = []
    for dataset, store in datasets:
        own = {array.name: array for array in _list_variables(dataset)}
        saved = Saved(dataset, partial(_open_states, own, options, store))
        arrays += [(array, store, dataset, saved) for array in own.values()]
    arrays = [each for each in arrays if has_axes(each[0])] or arrays
    arrays = [
        (array, store, dataset, saved)
        for array, store, dataset, saved in arrays
        if options.contents.admit(
            saved.name_variable(array.name),
            options.variable or (() if saved.is_support(array.name) else None),
        )
    ]
    listed, found = [names.simplify_name(name) for name in options.variable or ()], []
    for array, store, dataset, saved in arrays:
        rank = listed.index(names.simplify_name(saved.name_variable(array.name))) if listed else 0
        with locate_errors(f'variable "{array.name}"'):
            layers = _make_layers(array, options, store, len(arrays), dataset.variables)
            restored = saved.restore(array.name, layers, with_support=not options.support)
        found += [((rank, position), layer) for position, layer in restored]
    return [layer for _, layer in sorted(found, key=itemgetter(0))]


def _open_states(
    arrays: "Mapping[Any, xr.DataArray]", options: StackOptions, store: Store | None, name: str
) -> list[Map]:
    """What the user says of the cells is not meant for their support."""
    plain = options.model_copy(update={"nodata": None, "categorical": None})
    return _make_layers(arrays[name], plain, store, 1, {}) if name in arrays else []


def _list_variables(dataset: "xr.Dataset") -> "list[xr.DataArray]":
    """Those that hold cells, each with all that locates it among its coordinates."""

    def list_named_by(*keys: str) -> set[str]:
        facts = (
            facts for variable in dataset.variables.values() for facts in (variable.attrs, variable.encoding)
        )
        return {str(each[key]).split(":")[0] for each in facts for key in keys if key in each}

    def locates(name: Any, array: "xr.DataArray") -> bool:
        if array.ndim == 0:
            return name in mappings
        # A layer may be named lat too, but its own dimensions then have coordinates.
        return role_of(name, array.attrs) is not None and not set(array.dims) & set(dataset.coords)

    mappings, bounds = (
        {*list_named_by("grid_mapping"), *MAPPING_NAMES},
        list_named_by("bounds", "climatology"),
    )
    dataset = dataset.set_coords([name for name, array in dataset.data_vars.items() if locates(name, array)])
    shared = {
        key: value for key, value in dataset.attrs.items() if key.startswith(("proj", "crs", "missing_"))
    }
    return [
        array.assign_attrs(shared | array.attrs)
        for name, array in dataset.data_vars.items()
        if array.ndim > 1
        and array.dtype.kind in "biufc"
        and name not in bounds
        and not str(name).endswith(("_bnds", "_bounds"))
    ]


def _make_layers(
    array: "xr.DataArray",
    options: StackOptions,
    store: Store | None,
    variables: int | None,
    beside: Mapping[Any, Any],
) -> list[Map]:
    """`variables` is how many the data set has, or None for an array on its own."""
    if not array.size:
        raise ToolboxError("it has no cells.")
    placement = place(array, options.stated_crs, has_stated_crs=options.crs is not None)
    is_range_stale = not store and _is_range_stale(array)
    decodings, described = {}, {}
    for step in steps_of(array, placement.dimensions, beside, options):
        attributes = _collect_attributes(array, step)
        name = name_layer(array, step, attributes.get("long_name"), variables)
        decoding = _make_decoding(
            array, attributes, f'{store.path}, layer "{name}",' if store else f'the array "{name}"'
        )
        if is_range_stale:
            decoding = replace(decoding, valid=(-np.inf, np.inf))
        decodings[step.position], facts = describe(
            replace(decoding, nodata=options.nodata),
            attributes,
            Legend(),
            options.categorical,
            partial(_sample, array, placement.dimensions, step.position, decoding),
        )
        if step.time:
            facts |= {**step.when, "variable": str(array.name) if array.name else facts.get("variable")}
        described[step.position] = name, facts
    if not described:
        return []
    source = Variable(array, placement, decodings, store)
    if opened_from := array.encoding.get("source"):
        record_sources(source, [Path(str(opened_from)).absolute()])
    layers = [
        Map(source, position, name, decodings[position].dtype, decodings[position].spare_code, **facts)
        for position, (name, facts) in described.items()
    ]
    return apply_alpha(array, layers)


def _sample(array: "xr.DataArray", spatial: Sequence[Any], position: Position, decoding: Decoding) -> Any:
    others = [name for name in array.dims if name not in spatial]
    some = {name: slice(None, None, 1 + array.sizes[name] // LOOKED_AT) for name in spatial}
    return array.isel(some | dict(zip(others, position, strict=True))).to_numpy().astype(decoding.stored_type)


def _collect_attributes(array: "xr.DataArray", step: Step) -> dict[str, Any]:
    """Those of one layer. rioxarray lists some for all bands of the file, even after bands are dropped."""
    attributes, band = dict(array.attrs), step.band
    for plural, singular in _FOR_EACH_BAND.items():
        if isinstance(listed := attributes.get(plural), tuple | list | np.ndarray):
            del attributes[plural]
            if isinstance(band, int) and 1 <= band <= len(listed):
                attributes[singular] = listed[band - 1]
            elif plural in ("scales", "offsets"):
                raise ToolboxError(
                    f"it has {plural} for {len(listed)} bands, but no band numbers. Apply them first."
                )
    if own := attributes.get(f"{TAG}_{step.time if band is None else band}"):
        attributes[TAG] = own
    return attributes


def _make_decoding(array: "xr.DataArray", attributes: dict[str, Any], place: str) -> Decoding:
    dtype = choose_working_type(array.dtype, place)
    if str((array.encoding | attributes).get("_Unsigned")).lower() == "true":
        size = np.dtype(array.encoding.get("dtype", dtype)).itemsize
        dtype = np.dtype(f"u{size}") if dtype.kind == "i" else dtype
        for key in attributes.keys() & _STORED_NUMBERS:
            attributes[key] = [value % 256**size for value in parse_numbers(attributes[key])]
    scale, offset = _read_packing(attributes)
    unwritten = (_NETCDF_FILL,) if dtype.kind == "f" and "_FillValue" not in attributes else ()
    decoding = Decoding(place, dtype, None, unwritten, _find_stored_range(array, attributes), scale, offset)
    if (unpacked := _read_packing(array.encoding)) == (1, 0):
        return decoding
    # xarray has unpacked the cells, but not the flags among them.
    flags = parse_numbers(attributes.pop("flag_values", None))
    return decoding.with_missing([flag * unpacked[0] + unpacked[1] for flag in flags])


def _read_packing(attributes: Mapping[Any, Any]) -> tuple[float, float]:
    """A scale of 0.1 in single precision is meant as 0.1."""
    found = (
        np.ravel(attributes.get(key, usual))[0] for key, usual in (("scale_factor", 1), ("add_offset", 0))
    )
    scale, offset = (float(str(value)) for value in found)
    return scale, offset


def _find_stored_range(array: "xr.DataArray", attributes: Mapping[str, Any]) -> tuple[float, float]:
    """The valid range in the numbers that the array holds, whether or not xarray has unpacked them.

    CF gives it in packed numbers, but a range of floats on packed integers is in real units.
    """
    ends = np.array(read_valid_range(attributes), np.float64)
    given = next((attributes[key] for key in _RANGES if key in attributes), 0)
    on_disk = np.dtype(array.encoding.get("dtype", array.dtype))
    is_from_text = "rasterio_dtype" in array.encoding  # rioxarray reads any list in a tag as floats
    is_float = has_fractions(ends) if is_from_text else np.asarray(given).dtype.kind == "f"
    is_real = is_float and on_disk.kind in "iu"
    scale, offset = _read_packing(attributes if is_real else array.encoding)
    return widen_range((ends - offset) / scale if is_real else ends * scale + offset)


def _is_range_stale(array: "xr.DataArray") -> bool:
    """Arithmetic in xarray keeps the attributes, so Celsius may still carry a valid range in kelvin."""
    if array.encoding or not array.attrs.keys() & _RANGES:
        return False
    some = array[tuple(slice(None, None, 1 + size // _LOOKED_AT) for size in array.shape)].to_numpy()
    low, high = _find_stored_range(array, array.attrs)
    return bool(((some < low) | (some > high)).sum() > ((low <= some) & (some <= high)).sum())
