"""Opens a file or a store through one of xarray's engines."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

from toolbox.errors import ToolboxError
from toolbox.io.raster.cf.cells import Store
from toolbox.io.raster.cf.layers import from_datasets
from toolbox.io.raster.gdal.file import CHANGED, DAMAGED, opening
from toolbox.io.raster.options import StackOptions
from toolbox.values import Map


def make_layers(tree: Any, path: Path, engine: dict[str, Any], options: StackOptions) -> list[Map]:
    """Make lazy maps of all groups in an open file. They open it again when their cells are read."""
    path = path.absolute()
    reopen = partial(_reopen, path, engine, _read_version(path))
    groups = [(node.to_dataset(), Store(path, node.path, reopen)) for node in tree.subtree]
    return from_datasets(groups, options)


def open_tree(path: Path, engine: dict[str, Any], **more: Any) -> Any:
    """Nothing is decoded, so that a file and an array in memory are understood by the same code."""
    import xarray as xr

    as_stored: dict[str, Any] = {"mask_and_scale": False, "decode_times": False, "decode_timedelta": False}
    try:
        with opening, warnings.catch_warnings(action="ignore"):
            return xr.open_datatree(path.absolute(), cache=False, **as_stored, **engine, **more)
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise ToolboxError(f"it holds no variables with named dimensions, or {DAMAGED} ({error})") from None


def _read_version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None


def _reopen(path: Path, engine: dict[str, Any], version: tuple[int, int] | None) -> Any:
    if _read_version(path) != version:
        raise ToolboxError(f"{path} {CHANGED if path.exists() else 'is not there. Restore it.'}")
    return open_tree(path, engine, create_default_indexes=False)
