"""Saves many values in one pass over the blocks. Either all files arrive, or none."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from rasterio.errors import RasterioError

from toolbox import names, threads
from toolbox.confinement import allowed
from toolbox.errors import ToolboxError, located
from toolbox.io.geotiff import DType, GeoTiff
from toolbox.io.kinds import PICTURE, read_stack
from toolbox.io.legends import SIDECAR
from toolbox.io.staging import Staging
from toolbox.registry import Args, Kind, kind_holding
from toolbox.values import Block, Folder, Map, Stack, Tally, resolved, stream
from toolbox.values.arrays import is_array
from toolbox.values.blocks import plan_windows, small_gdal_cache
from toolbox.values.raster import files_behind

GEOTIFF = (".tif", ".tiff")


class SaveOptions(Args):
    dtype: DType | None = None
    """The type of a GeoTIFF's cells. Values are float32 by default, and are rounded to integers."""


@dataclass(frozen=True)
class _File:
    path: Path
    value: Any
    write: Callable[[Any, Path], None] | None = None
    """None for a GeoTIFF, which is written as its blocks come."""
    dtype: DType | None = None


def save(outputs: Mapping[Any, Any]) -> list[Path]:
    """Saves {path: value} and returns the files, with the support layer of each prediction.

    For options, give a value as {"from": value, "dtype": "float64"}.
    """
    if not isinstance(outputs, Mapping) or not all(isinstance(p, str | PathLike) for p in outputs):
        raise ToolboxError('save takes a mapping from paths to values: {"carbon.tif": result.map}.')
    return save_all({Path(path).expanduser(): value for path, value in outputs.items()})


def endings_of(kind: Kind) -> tuple[str, ...]:
    if kind.declared_as is Folder:
        return ("",)
    return (*GEOTIFF, *PICTURE) if kind.declared_as in (Map, Stack) else tuple(kind.writers)


def check_ending(name: str, kind: Kind, options: SaveOptions) -> None:
    ending = Path(name).suffix.lower()
    endings = endings_of(kind)
    if ending not in endings and kind.declared_as is not Folder:
        choice = f"End the name in one of: {', '.join(endings)}." if endings else "Leave it out."
        raise ToolboxError(f'a {kind.name} cannot be saved as "{ending}". {choice}')
    if options.dtype and ending not in GEOTIFF:
        raise ToolboxError("dtype applies only to a GeoTIFF. Remove it.")


def refuse_to_replace(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    inputs = [file for file in inputs if file.exists()]
    for target in targets:
        if target.is_dir():
            raise ToolboxError(f"{target} is a folder. Choose another name.")
        if target.exists() and any(target.samefile(file) for file in inputs):
            raise ToolboxError(
                f"{target} is an input, and an output never replaces one. Choose another name or "
                "output folder."
            )


def save_all(
    outputs: Mapping[Path, Any], kinds: Mapping[Path, Kind] = {}, inputs: Iterable[Path] = ()
) -> list[Path]:
    """`kinds` must name the kind of each value that is still deferred."""
    files = [f for path, given in outputs.items() for f in _files(path, given, kinds.get(path))]
    paths = [allowed(file.path) for file in files]
    if twice := names.repeated(str(path.resolve()).casefold() for path in paths):
        name = Path(twice[0]).name
        raise ToolboxError(f"two outputs, or one and a support layer, are both {name}. Rename one.")
    values = [given["from"] if _has_options(given) else given for given in outputs.values()]
    inputs = [*inputs, *files_behind(values)]
    refuse_to_replace(paths, inputs)
    try:
        with Staging() as staging, small_gdal_cache():
            _write(files, {path: staging.place(path) for path in paths})
            kept = {file.resolve() for file in inputs}
            staging.commit([old for old in _outdated(files) if old.resolve() not in kept])
    except (OSError, RasterioError) as error:
        raise ToolboxError(
            f"{names.listed(paths, 4)} could not be saved: {error}. Check that the folder can be "
            "written to and that the disk has room."
        ) from None
    return paths


def _has_options(given: Any) -> bool:
    return isinstance(given, Mapping) and "from" in given


def _files(path: Path, given: Any, kind: Kind | None) -> Iterator[_File]:
    with located(str(path)):
        value, options = (given["from"], dict(given)) if _has_options(given) else (given, {})
        options.pop("from", None)
        if is_array(value):
            value = read_stack(value)
        if value is None:
            raise ToolboxError("there is nothing to save: that output does not apply here.")
        kind = kind or kind_holding(value)
        if kind is None:
            raise ToolboxError(f"a {type(value).__name__} cannot be saved. Give one output of a tool.")
        chosen = SaveOptions.checked(options, "option")
        check_ending(path.name, kind, chosen)
    ending = path.suffix.lower()
    if isinstance(value, Folder):
        for name, part in value.files.items():
            yield _File(path / name, part, None if isinstance(part, Map | Stack) else _write_part)
        return
    if ending in kind.writers:
        yield _File(path, value, kind.writers[ending])
        return
    raster = resolved(value)
    if ending in PICTURE:
        from toolbox.values.picture import picture, write_figure

        yield _File(path, picture(raster), write_figure)
        return
    yield _File(path, raster, dtype=chosen.dtype)
    if raster.support:
        states, report = _companions(path)
        yield _File(states, raster.support.states)
        yield _File(report, raster.support.report, _write_json)


def _companions(path: Path) -> tuple[Path, Path]:
    return path.with_suffix(".support.tif"), path.with_suffix(".support.json")


def _write_part(content: Any, path: Path) -> None:
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    elif kind := kind_holding(content):
        kind.writers[path.suffix](content, path)


def _write_json(content: Any, path: Path) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _outdated(files: list[_File]) -> Iterator[Path]:
    """Files that describe a GeoTIFF which is being replaced, and would mislead beside the new one."""
    for path in (file.path for file in files if file.write is None):
        states, report = _companions(path)
        for raster in [path, states] if report.exists() else [path]:
            yield from (Path(f"{raster}{ending}") for ending in (SIDECAR, ".ovr", ".msk"))
        if report.exists():
            yield from (states, report)


def _maps(value: Any) -> Iterable[Map]:
    if isinstance(value, Tally):
        return value.maps
    return value.layers if isinstance(value, Map | Stack) else ()


def _write(files: list[_File], staged: Mapping[Path, Path]) -> None:
    by_grid: dict[tuple[int, int], list[_File]] = {}
    for file in files:
        if file.write is None or (isinstance(file.value, Tally) and not file.value.is_ready):
            by_grid.setdefault(next(iter(_maps(file.value))).grid.shape, []).append(file)
    for together in by_grid.values():
        _one_pass(together, staged)
    for file in files:
        if file.write:
            value = resolved(file.value)
            with located(str(file.path)):
                file.write(value, staged[file.path])


def _one_pass(files: list[_File], staged: Mapping[Path, Path]) -> None:
    tiffs = [GeoTiff(f.value, staged[f.path], f.dtype) for f in files if f.write is None]
    maps = [map for file in files for map in _maps(file.value)]
    tallies = [*(t for map in maps for t in map.operation.tallies), *(f.value for f in files if f.write)]
    parts: dict[Tally[Any], list[Any]] = {tally: [] for tally in tallies if not tally.is_ready}

    def compute(block: Block) -> tuple[list[Any], list[Any]]:
        return [tiff.encode(block) for tiff in tiffs], [tally.part(block) for tally in parts]

    with ExitStack() as cleanup:
        for tiff in tiffs:
            cleanup.callback(tiff.close)
        blocks = cleanup.enter_context(closing(stream(compute, plan_windows(maps), "Computing maps")))
        for window, (encoded, counted) in blocks:
            for tiff, stored in zip(tiffs, encoded, strict=True):
                tiff.write(window, stored)
            for gathered, part in zip(parts.values(), counted, strict=True):
                gathered.append(part)
    for _ in threads.each(GeoTiff.finish, tiffs):
        pass
    for tally, gathered in parts.items():
        tally.settle(gathered)
