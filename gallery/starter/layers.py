"""Sorts a user's rasters into inputs, one for each grid, and finds the grid that the map will have."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from toolbox.base import feedback, names
from toolbox.base.paths import AnyPath, Url, guard_reading
from toolbox.errors import ToolboxError
from toolbox.gallery.starter.request import LayerRequest, OpenQuestion
from toolbox.io import read_stack
from toolbox.io.raster.formats.zarr import is_zarr
from toolbox.io.raster.opening import drop_companions, find_raster_files, list_folder
from toolbox.io.table.packed import has_table_ending
from toolbox.values import Grid, Map, Stack
from toolbox.values.grid import Window
from toolbox.values.raster.class_evidence import find_possible_codes
from toolbox.values.raster.naming import name_steps

File = Path | Url

_LIKE_AREA = 4  # A grid that covers up to this many times the smallest area is of the same region.


@dataclass
class LayerInput:
    """Files on one grid."""

    source: list[File] | dict[str, File]
    options: dict[str, Any]
    stack: Stack
    doubtful: dict[str, NDArray[Any]] = field(default_factory=dict)
    """The values of each layer that could hold classes or measurements, if nobody has said which."""

    @property
    def files(self) -> list[File]:
        return list(self.source.values() if isinstance(self.source, dict) else self.source)


def read_layers(request: LayerRequest) -> list[LayerInput]:
    """The input whose grid the map gets comes first."""
    try:
        with feedback.silence_notes():  # the run says it
            inputs = _read_inputs(request)
    except ToolboxError as error:
        if error.about == "nodata":
            raise OpenQuestion("layers_nodata", str(error)) from None
        if error.about == "crs":
            raise OpenQuestion("layers_crs", str(error)) from None
        raise
    if request.categorical is not None:
        declare_classes(inputs, request.categorical)
    return inputs


def _read_inputs(request: LayerRequest) -> list[LayerInput]:
    found = [file for source in request.sources for file in _find_files(source)]
    paths = drop_companions([file for file in found if isinstance(file, Path)])
    files = {_identify_file(file): file for file in found if isinstance(file, Url) or file in paths}
    if not files:
        raise ToolboxError("a map needs layers. Give at least one raster file.")
    lacking = {file for file in files.values() if request.crs and not _has_crs(file)}
    stacks = {file: _read_file(file, request, file in lacking) for file in files.values()}
    keys = _name_by_file(stacks)
    inputs = []
    for group in _group_by_grid(stacks):
        lacks_crs = not lacking.isdisjoint(group)
        stated = {"crs": request.crs if lacks_crs else None, "nodata": request.nodata}
        options = {name: value for name, value in stated.items() if value is not None}
        source = {keys[file]: file for file in group} if keys else group
        inputs.append(LayerInput(source, options, read_stack(source, **options)))
    inputs = _put_reference_first(inputs) if len(inputs) > 1 else inputs
    for each in inputs:
        # The first input is not resampled, so no codes are averaged if a scale is mistaken for measurements.
        possible = find_possible_codes(each.stack.layers, each is inputs[0])
        each.doubtful = {layer.name: codes for layer, codes in possible.items()}
    return inputs


def _has_crs(file: File) -> bool:
    with suppress(ToolboxError):  # Some files cannot be read at all until their CRS is given.
        return bool(read_stack(file).grid.crs)
    return False


def _read_file(file: File, request: LayerRequest, lacks_crs: bool) -> Stack:
    if isinstance(file, Path) and has_table_ending(file) and file.suffix.lower() != ".gpkg":
        raise ToolboxError(
            f"{file} holds a table or shapes, but layers are rasters, such as .tif or .nc files."
        )
    stack = read_stack(file, crs=request.crs if lacks_crs else None, nodata=request.nodata)
    if not stack.grid.is_placed:
        raise ToolboxError(f"{file}: its cells have no location. Export it with its georeferencing.")
    return stack


def _identify_file(file: File) -> File:
    return file.resolve() if isinstance(file, Path) else file


def _find_files(source: AnyPath) -> Iterator[File]:
    if url := Url.of(source):
        yield url
        return
    path = Path(source)
    if not path.exists() and glob.has_magic(str(source)):
        matches = glob.glob(str(path.expanduser()), recursive=True)  # noqa: PTH207 (it may be absolute)
        if not (files := find_raster_files(map(Path, matches))):
            raise ToolboxError(f'no raster file matches "{source}". Check the pattern.')
        yield from files
        return
    with guard_reading(source) as path:
        files = list_folder(path) if path.is_dir() and not is_zarr(path) else [path]
    yield from files


def _name_by_file(stacks: dict[File, Stack]) -> dict[File, str]:
    """Empty where the layers' own names will do. Among several files, one layer goes by its file's name."""
    paths = {file: file.path if isinstance(file, Url) else file.absolute() for file in stacks}
    layers = name_steps([layer for stack in stacks.values() for layer in stack.layers])
    is_misnamed = (
        len(stack) == 1 and not stack.layers[0].time and stack.names[0] != paths[file].stem
        for file, stack in stacks.items()
    )
    if len(stacks) == 1 or not (any(is_misnamed) or names.find_repeated(layer.name for layer in layers)):
        return {}
    shared = names.find_repeated(path.stem for path in paths.values())
    keys: dict[File, str] = {}
    for file, path in paths.items():
        key = f"{path.parent.name}_{path.stem}" if path.stem in shared else path.stem
        keys[file] = f"{key}_{len(keys) + 1}" if key in keys.values() else key
    return keys


def _group_by_grid(stacks: dict[File, Stack]) -> list[list[File]]:
    """A file without a CRS joins those that have the same cells."""
    groups: dict[Grid, list[File]] = {}
    for file, stack in sorted(stacks.items(), key=lambda pair: not pair[1].grid.crs):
        shared = next((grid for grid in groups if not grid.list_differences(stack.grid)), stack.grid)
        groups.setdefault(shared, []).append(file)
    if len({bool(grid.crs) for grid in groups}) > 1:
        lacking = [file for grid, files in groups.items() if not grid.crs for file in files]
        raise OpenQuestion(
            "layers_crs", f"The layers must be aligned, but these have no CRS: {names.format_list(lacking)}."
        )
    return list(groups.values())


def declare_classes(inputs: Sequence[LayerInput], listed: Sequence[str]) -> None:
    known = [name for each in inputs for name in each.stack.names]
    chosen = {names.find(name, known, "layer") for name in listed}
    for each in inputs:
        if each.doubtful or chosen.intersection(each.stack.names):
            classes = [layer.name for layer in each.stack.layers if _holds_classes(layer, chosen)]
            each.options["categorical"], each.doubtful = classes or False, {}


def _holds_classes(layer: Map, chosen: set[str]) -> bool:
    return layer.name in chosen or layer.is_categorical


def _put_reference_first(inputs: list[LayerInput]) -> list[LayerInput]:
    """The map exists only where all layers do, so it gets the finest of the grids that cover least."""
    cells = [_measure_cell_area(each.stack.grid) for each in inputs]
    areas = [
        cell * each.stack.grid.height * each.stack.grid.width
        for cell, each in zip(cells, inputs, strict=True)
    ]
    local = [index for index, area in enumerate(areas) if area <= _LIKE_AREA * min(areas)]
    finest = min(cells[index] for index in local)
    best = next(index for index in local if cells[index] <= 1.1 * finest)
    return [inputs[best], *inputs[:best], *inputs[best + 1 :]]


def _measure_cell_area(grid: Grid) -> float:
    """At the middle of the grid."""
    from toolbox.spatial.ground import compute_cell_areas

    if not grid.crs:
        return abs(grid.transform.determinant)
    return float(compute_cell_areas(grid, Window(grid.height // 2, grid.width // 2, 1, 1)).item())
