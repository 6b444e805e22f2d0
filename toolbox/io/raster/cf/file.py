"""Opens netCDF files and Zarr stores."""

import json
import os
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from toolbox.base.confinement import is_confined, require_allowed
from toolbox.errors import ToolboxError
from toolbox.io.raster.cf.cells import Store
from toolbox.io.raster.cf.layers import from_datasets
from toolbox.io.raster.gdal.file import CHANGED, DAMAGED, opening
from toolbox.io.raster.options import StackOptions
from toolbox.values import Map

NETCDF_ENDINGS = ".nc", ".nc4", ".cdf"
_CLASSIC, _HDF = b"CDF", b"\x89HDF"


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def is_netcdf(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4)
    return start[:3] == _CLASSIC or (start == _HDF and path.suffix.lower() in (*NETCDF_ENDINGS, ".grd"))


def open_cf_file(path: Path, options: StackOptions) -> list[Map]:
    if path.is_dir():
        _check_store(path)
    path = path.absolute()
    reopen = partial(_reopen, path, _read_version(path))
    with _open(path) as tree:
        if path.is_file():
            _refuse_short_classic(path, tree)
        groups = [(node.to_dataset(), Store(path, node.path, reopen)) for node in tree.subtree]
        return from_datasets(groups, options)


def _check_store(folder: Path) -> None:
    """A Zarr array may name Python's pickle as its codec, which would run code from the store."""
    for parent, folders, files in os.walk(folder, followlinks=True):
        for name in (*folders, *files) if is_confined() else ():
            require_allowed(Path(parent, name))
        for name in {".zarray", "zarr.json"}.intersection(files):
            try:
                header = json.loads(Path(parent, name).read_bytes())
                codecs = json.dumps([header.get(key) for key in ("codecs", "compressor", "filters")])
            except (ValueError, AttributeError):
                raise ToolboxError(f"{name} in {parent}: {DAMAGED}") from None
            if "pickle" in codecs.lower():
                raise ToolboxError(f"{parent} is stored with pickle, which can run code. Save it as numbers.")


def _open(path: Path, **more: Any) -> Any:
    """Nothing is decoded, so that a file and an array in memory are understood by the same code."""
    import xarray as xr

    as_stored: dict[str, Any] = {"mask_and_scale": False, "decode_times": False, "decode_timedelta": False}
    as_stored |= {"engine": "zarr", "consolidated": False} if path.is_dir() else {"engine": "netcdf4"}
    try:
        with opening, warnings.catch_warnings(action="ignore"):
            return xr.open_datatree(path, cache=False, **as_stored, **more)
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise ToolboxError(f"it holds no variables with named dimensions, or {DAMAGED} ({error})") from None


def _read_version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None


def _reopen(path: Path, version: tuple[int, int] | None) -> Any:
    if _read_version(path) != version:
        raise ToolboxError(f"{path} {CHANGED if path.exists() else 'is not there. Restore it.'}")
    return _open(path, create_default_indexes=False)


def _refuse_short_classic(path: Path, dataset: Any) -> None:
    """The netCDF library would read the missing end as zeros."""
    with path.open("rb") as file:
        is_classic = file.read(3) == _CLASSIC
    numbers = (variable for variable in dataset.variables.values() if variable.dtype.kind in "iuf")
    if is_classic and path.stat().st_size < sum(variable.nbytes for variable in numbers):
        raise ToolboxError(DAMAGED)
