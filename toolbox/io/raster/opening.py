"""Opens whatever holds rasters as lazy maps: files, folders, URLs and arrays."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from toolbox.base import names
from toolbox.base.paths import Url, expand_home, guard_reading
from toolbox.errors import ToolboxError, locate_errors
from toolbox.io.formats import GEOTIFF, find_reader, list_endings
from toolbox.io.raster import sidecars
from toolbox.io.raster.cf.layers import from_xarray, is_xarray
from toolbox.io.raster.choices import Contents, choose_times
from toolbox.io.raster.companions import refuse_lost_support
from toolbox.io.raster.dating import declare_dates
from toolbox.io.raster.formats.geotiff import GeoTiffFile
from toolbox.io.raster.formats.zarr import is_zarr
from toolbox.io.raster.options import (
    MapOptions,
    StackOptions,
    add_height_units,
    declare_crs,
    declare_meaning,
)
from toolbox.registry.signatures import show_options
from toolbox.values import Grid, Map, Stack
from toolbox.values.python_types import StackLike
from toolbox.values.raster.arrays import place_array
from toolbox.values.raster.naming import name_by_key, name_steps
from toolbox.values.raster.series import list_series


@show_options(StackOptions)
def read_stack(source: StackLike, **options: Any) -> Stack:
    """Named layers from a file, a URL, a folder, an array, a list of these, or {name: one of these}.

    No cell is read yet.

    Example:
        >>> import numpy as np
        >>> import toolbox as tb
        >>> drivers = tb.read_stack({"height": np.eye(2), "rain": np.ones((2, 2))}, units={"height": "m"})
        >>> drivers.names, drivers["height"].units
        (('height', 'rain'), 'm')
    """
    if isinstance(source, Stack) and not options:
        return source
    chosen = StackOptions.from_given(options, "option")
    layers = _open_chosen(source, chosen)
    with locate_errors(_place_of(source)):
        _refuse_repeated_times(layers)
        return Stack(
            declare_meaning(layers, chosen),
            dimension=source.dimension if isinstance(source, Stack) else "band",
        )


@show_options(MapOptions)
def read_map(source: StackLike, **options: Any) -> Map:
    """One layer. No cell is read yet.

    Example:
        >>> import numpy as np
        >>> import toolbox as tb
        >>> height = tb.read_map(np.array([[1, 2], [6, -1]]), nodata=-1)
        >>> height.mean(), (height * 2).max()
        (3.0, 12.0)
    """
    chosen = MapOptions.from_given(options, "option")
    layers = _open_chosen(source, chosen)
    with locate_errors(_place_of(source)):
        return _pick(declare_meaning(layers, chosen), chosen.band)


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_xarray(value)


def _place_of(source: Any) -> str:
    return str(Url.of(source) or expand_home(str(source))) if isinstance(source, str | Path | Url) else ""


def list_contents(source: StackLike, **options: Any) -> Contents:
    """Find what there is to choose from, even if the source cannot be read as a whole."""
    chosen = StackOptions.from_given(options, "option")
    with suppress(ToolboxError):
        _open_chosen(source, chosen)
    return chosen.contents


def _open_chosen(source: Any, options: StackOptions) -> list[Map]:
    layers = _open(source, options)
    with locate_errors(_place_of(source)):
        if options.dates:
            layers = _keep_variables(declare_dates(layers, options.dates), options)
        options.contents.times = sorted({layer.time for layer in layers if layer.time})
        options.contents.check(options.variable, options.select)
        if not layers and options.select:
            raise ToolboxError("no layer has all that is selected. Choose other values.", about="select")
        return choose_times(layers, options.time) if options.time else layers


def _keep_variables(layers: list[Map], options: StackOptions) -> list[Map]:
    """Choose among time steps that know their variable, as those in a GeoTIFF of ours do."""
    return [
        layer
        for layer in layers
        if not layer.variable or options.contents.admit(layer.variable, options.variable)
    ]


def _refuse_repeated_times(layers: list[Map]) -> None:
    """Such steps have the same name, which a stack would refuse without saying why."""
    twice = set(names.find_repeated(layer.name for layer in layers))
    for series in list_series([layer for layer in layers if layer.time and layer.name in twice]):
        series.refuse_repeats()


def _open(source: Any, options: StackOptions) -> list[Map]:
    if is_array(source):  # first, as a Dataset is a mapping too
        return _check_layers(_open_array(source, options), options)
    if isinstance(source, Mapping):
        parts = {key: _open(part, options) for key, part in source.items()}
        return [layer for key, layers in parts.items() for layer in name_by_key(str(key), layers)]
    if isinstance(source, list | tuple):
        return name_steps([layer for part in source for layer in _open(part, options)])
    if isinstance(source, Map | Stack):
        layers = declare_crs(_keep_variables(list(source.layers), options), options)
        return add_height_units(layers) if options.crs else layers
    if url := Url.of(source):
        with locate_errors(str(url)):
            return _open_file(url, options)
    with guard_reading(source) as path:
        return (
            _open_folder(path, options) if path.is_dir() and not is_zarr(path) else _open_file(path, options)
        )


def _open_array(array: Any, options: StackOptions) -> list[Map]:
    if is_xarray(array):
        if not options.support:
            refuse_lost_support(array)
        return from_xarray(array, options)
    if array.ndim != 2:
        raise ToolboxError(
            f"a numpy array must have 2 dimensions, not {array.ndim}. Predictors are matched "
            "by name, so give a stack as {name: 2-D array}."
        )
    return [place_array(array, Grid(*array.shape), "map", options.nodata)]


def find_raster_files(paths: Iterable[Path]) -> list[Path]:
    """List the files that hold layers, in order."""
    endings = list_endings("raster")
    return drop_companions([p for p in sorted(paths) if p.suffix.lower() in endings and p.name[0] != "."])


def drop_companions(files: list[Path]) -> list[Path]:
    """The support that lies beside a prediction is read with it, and is no layer of its own."""
    companions = {
        sidecars.make_sidecar_path(file, sidecars.STATES) for file in files if file.suffix.lower() in GEOTIFF
    }
    return [file for file in files if file not in companions]


def list_folder(folder: Path) -> list[Path]:
    if not (files := find_raster_files(folder.iterdir())):
        raise ToolboxError("this folder holds no raster files, such as .tif or .asc.")
    return files


def _open_folder(folder: Path, options: StackOptions) -> list[Map]:
    layers = []
    for file in list_folder(folder):
        with locate_errors(file.name):
            found = _open_file(file, options)
        layers += [replace(found[0], name=file.stem)] if len(found) == 1 else found
    return name_steps(layers)


def _open_file(source: Path | Url, options: StackOptions) -> list[Map]:
    handler = GeoTiffFile() if isinstance(source, Url) else find_reader("raster", source)
    return _check_layers(handler.read(source, options), options)


def _check_layers(layers: list[Map], options: StackOptions) -> list[Map]:
    if not (layers or options.given("variable", "select")):
        raise ToolboxError("it holds no raster layer.")
    return add_height_units(declare_crs(_keep_variables(layers, options), options))


def _pick(layers: list[Map], band: int | str | None) -> Map:
    known = [layer.name for layer in layers]
    if band is None:
        if len(layers) > 1:
            others = ", or with variable and time" if any(layer.time for layer in layers) else ""
            raise ToolboxError(
                f"a map is one layer, but this has {len(layers)}: {names.format_list(known)}. "
                f"Choose one with the option band{others}."
            )
        return layers[0]
    if isinstance(band, int) and 1 <= band <= len(layers):
        if str(band) in known and known[band - 1] != str(band):
            raise ToolboxError(
                f'band {band} is named "{known[band - 1]}", and another band is named "{band}". '
                "Give the name of the one you mean, in quotes."
            )
        return layers[band - 1]
    name = names.find(str(band), known, "band")
    if known.count(name) > 1:
        raise ToolboxError(f'more than one band is named "{name}". Give its number.')
    return layers[known.index(name)]
