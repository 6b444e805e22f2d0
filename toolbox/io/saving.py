"""Saves many values in one pass over the blocks. Either all files arrive, or none."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from rasterio.errors import RasterioError

from toolbox.base import feedback, names
from toolbox.base.confinement import require_allowed
from toolbox.base.paths import expand_home
from toolbox.errors import ToolboxError, locate_errors
from toolbox.io.formats import GEOTIFF, PICTURE, find_writer, is_saved_as_folder, list_saved_endings
from toolbox.io.kinds import write_chart
from toolbox.io.one_pass import Journal, write_together
from toolbox.io.raster import sidecars
from toolbox.io.raster.companions import report_of
from toolbox.io.raster.geotiff.cell_types import DType
from toolbox.io.raster.opening import is_array, read_stack
from toolbox.io.replacing import InputFiles, find_outdated, refuse_to_replace
from toolbox.io.staging import Staging
from toolbox.io.stores import copy_output
from toolbox.io.table.descriptions import SIDECAR
from toolbox.plotting.figures import MapFigure
from toolbox.registry import Args, Kind, find_kind_holding
from toolbox.values import Folder, Map, Stack, Tally, resolve
from toolbox.values.blocks.gdal_cache import limit_gdal_cache
from toolbox.values.blocks.writers import BlockWriter
from toolbox.values.origins import files_behind


class SaveOptions(Args):
    dtype: DType | None = None
    """The type of the cells. By default a GeoTIFF has float32 for measurements, or a wider type where that
    would change whole numbers, and netCDF and Zarr keep each layer's type. An integer type rounds the
    values."""
    cog: bool = False
    """Whether the GeoTIFF and its support layer are cloud-optimised, with overviews."""


class Copies(dict[Path, Path]):
    """An output whose files are finished and need only be copied: the source of each target."""


class RunFiles(NamedTuple):
    """What the run of a graph adds to its outputs."""

    hidden_name: str
    journal: Journal
    record: Path
    content: Callable[[], bytes]
    other_files: Sequence[Path]
    """The files of its outputs that need no saving. No new file may take the name of one."""


@dataclass(frozen=True)
class _File:
    output: Path
    path: Path
    value: Any
    write: Callable[[Any, Path], Any] | None = None
    make_writer: Callable[[Any, Path], BlockWriter] | None = None
    """In place of `write`, for a value that is written as its blocks come."""


def save(outputs: Mapping[Any, Any]) -> list[Path]:
    """Saves {path: value} and returns the files, with the support layer of each prediction.

    For options, give a value as {"from": value, "dtype": "float64"}.

    Example:
        >>> import numpy as np
        >>> import toolbox as tb
        >>> height = tb.read_map(np.eye(2))
        >>> files = tb.save({"example.tif": height * 2, "example.png": height})
        >>> [file.name for file in files]
        ['example.tif', 'example.png']
    """
    if not isinstance(outputs, Mapping) or not all(isinstance(p, str | PathLike) for p in outputs):
        raise ToolboxError('save takes a mapping from paths to values: {"carbon.tif": result.map}.')
    return without_sidecars(save_all({expand_home(path): value for path, value in outputs.items()}))


def endings_of(kind: Kind) -> tuple[str, ...]:
    if kind.declared_as is Folder:
        return ("",)
    if kind.declared_as in (Map, Stack):  # The editor offers the first.
        return tuple(dict.fromkeys([*GEOTIFF, *list_saved_endings("raster", "picture")]))
    return *kind.writers, *kind.block_writers, *(PICTURE if kind.charts else ())


def check_ending(name: str, kind: Kind, options: SaveOptions) -> None:
    ending = Path(name).suffix.lower()
    endings = endings_of(kind)
    if ending not in endings and kind.declared_as is not Folder:
        choice = f"End the name in one of: {', '.join(endings)}." if endings else "Leave it out."
        raise ToolboxError(f'a {kind.name} cannot be saved as "{ending}". {choice}')
    if options.cog and ending not in GEOTIFF:
        raise ToolboxError("cog applies only to a GeoTIFF. Remove it.")
    if options.dtype and (kind.declared_as not in (Map, Stack) or ending in PICTURE):
        raise ToolboxError("dtype applies only to a GeoTIFF, or to a map in netCDF or Zarr. Remove it.")


def save_all(
    outputs: Mapping[Path, Any],
    kinds: Mapping[Path, Kind] = {},
    inputs: Iterable[Path] = (),
    run: RunFiles | None = None,
) -> dict[Path, list[Path]]:
    """The files of each output. `kinds` must name the kind of each value that is still deferred."""
    files = [f for path, given in outputs.items() for f in _plan_files(path, given, kinds.get(path))]
    paths = [require_allowed(file.path) for file in files]
    taken = [*paths, *(run.other_files if run else ())]
    if twice := names.find_repeated(str(path.resolve()).casefold() for path in taken):
        name = Path(twice[0]).name
        raise ToolboxError(f"two outputs, or one and a support layer, are both {name}. Rename one.")
    _refuse_outputs_in_stores(taken)
    values = [given["from"] if _has_options(given) else given for given in outputs.values()]
    protected = InputFiles([*inputs, *files_behind([*values, *(file.value for file in files)])])
    refuse_to_replace(paths, protected)
    journal = run.journal if run else Journal()
    try:
        with (
            Staging(run.hidden_name if run else None) as staging,
            journal.clean_up_on_error(),
            limit_gdal_cache(),
        ):
            staged = {file.path: staging.place(file.path) for file in files}
            _write(files, staged, journal)
            shared = [path for path in staged if find_writer(path).copy_kept_parts(path, staged[path])]
            if run:
                staging.place(require_allowed(run.record)).write_bytes(run.content())
            feedback.check_cancelled()
            staging.commit([old for old in find_outdated(staged) if not protected.needs(old)], shared)
    except (OSError, RasterioError) as error:
        raise ToolboxError(
            f"{names.format_list(taken, 4)} could not be saved: {error.__cause__ or error}. "
            "Check that the folder "
            "can be written to and that the disk has room."
        ) from None
    saved: dict[Path, list[Path]] = {output: [] for output in outputs}
    for file in files:
        sidecar = (
            Path(f"{file.path}{SIDECAR}")
            if file.write
            else sidecars.make_sidecar_path(file.path, sidecars.PAM)
        )
        is_own = sidecar.exists() and sidecar not in taken
        saved[file.output] += [file.path, sidecar] if is_own else [file.path]
    return saved


def _refuse_outputs_in_stores(paths: Sequence[Path]) -> None:
    stores = {path.resolve() for path in paths if is_saved_as_folder(path)}
    for path in paths if stores else ():
        for store in stores.intersection(path.resolve().parents):
            raise ToolboxError(f"{path} would lie inside the output {store.name}. Choose another folder.")


def without_sidecars(saved: Mapping[Path, list[Path]]) -> list[Path]:
    return [
        file for files in saved.values() for file in files if not file.name.endswith((".aux.xml", SIDECAR))
    ]


def _has_options(given: Any) -> bool:
    return isinstance(given, Mapping) and "from" in given


def _plan_files(path: Path, given: Any, kind: Kind | None) -> Iterator[_File]:
    if isinstance(given, Copies):
        for target, source in given.items():
            yield _File(path, target, source, copy_output)
        return
    with locate_errors(str(path)):
        value, options = (given["from"], dict(given)) if _has_options(given) else (given, {})
        options.pop("from", None)
        if is_array(value):
            value = read_stack(value)
        if value is None:
            raise ToolboxError("there is nothing to save: that output does not apply here.")
        kind = kind or find_kind_holding(value)
        if kind is None:
            raise ToolboxError(f"a {type(value).__name__} cannot be saved. Give one output of a tool.")
        chosen = SaveOptions.from_given(options, "option")
        check_ending(path.name, kind, chosen)
    ending = path.suffix.lower()
    if isinstance(value, Folder):
        for name, part in value.files.items():
            if isinstance(part, Map | Stack):
                yield from _plan_raster_files(path, path / name, part, SaveOptions())
            else:
                yield _File(path, path / name, part, _write_part)
        return
    if ending in kind.block_writers:
        yield _File(path, path, resolve(value), make_writer=kind.block_writers[ending])
        return
    if ending in kind.writers:
        yield _File(path, path, value, partial(_complete_and_write, kind, ending))
        return
    if kind.charts:
        yield _File(path, path, next(iter(kind.charts(resolve(value)).values())), write_chart)
        return
    raster = resolve(value)
    if ending in PICTURE:
        from toolbox.plotting.maps import draw_picture

        yield _File(path, path, draw_picture(raster), MapFigure.write)
        return
    yield from _plan_raster_files(path, path, raster, chosen)


def _plan_raster_files(
    output: Path, path: Path, raster: Map | Stack, options: SaveOptions
) -> Iterator[_File]:
    make_writer = partial(find_writer(path).make_writer, is_cog=options.cog)
    yield _File(output, path, raster, make_writer=partial(make_writer, dtype=options.dtype))
    if raster.support and path.suffix.lower() in GEOTIFF:  # The other formats have room for it.
        states, report = (
            sidecars.make_sidecar_path(path, sidecars.STATES),
            sidecars.make_sidecar_path(path, sidecars.REPORT),
        )
        yield _File(output, states, raster.support.states, make_writer=partial(make_writer, dtype=None))
        yield _File(output, report, report_of(raster.support, path.name), _write_json)


def _write_part(content: Any, path: Path) -> None:
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    elif kind := find_kind_holding(content):
        _complete_and_write(kind, path.suffix, content, path)


def _complete_and_write(kind: Kind, ending: str, value: Any, path: Path) -> None:
    if kind.complete:
        kind.complete(value)
    kind.writers[ending](value, path)


def _write_json(content: Any, path: Path) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _write(files: list[_File], staged: Mapping[Path, Path], journal: Journal) -> None:
    by_grid: dict[tuple[int, int], list[_File]] = {}
    for file in files:
        if file.write is None:
            by_grid.setdefault(file.value.grid.shape, []).append(file)
        elif isinstance(file.value, Tally) and not file.value.is_ready:
            by_grid.setdefault(file.value.maps[0].grid.shape, []).append(file)
    for together in by_grid.values():
        rasters = [f.make_writer(f.value, staged[f.path]) for f in together if f.make_writer]
        write_together(rasters, [f.value for f in together if f.write], journal, [f.output for f in together])
    for file in files:
        if file.write:
            value = resolve(file.value)
            with locate_errors(str(file.path)):
                file.write(value, staged[file.path])
