"""Zarr stores, which are folders. They are only read."""

import json
import os
from pathlib import Path

from toolbox.base.confinement import is_confined, require_allowed
from toolbox.errors import ToolboxError
from toolbox.io.raster.cf.file import make_layers, open_tree
from toolbox.io.raster.formats import RasterHandler
from toolbox.io.raster.gdal.file import DAMAGED
from toolbox.io.raster.options import StackOptions
from toolbox.values import Map

_ENGINE = {"engine": "zarr", "consolidated": False}


class Zarr(RasterHandler):
    def accepts(self, path: Path) -> bool:
        return path.is_dir()

    def read(self, path: Path, options: StackOptions) -> list[Map]:
        _check_store(path)
        with open_tree(path, _ENGINE) as tree:
            return make_layers(tree, path, _ENGINE, options)


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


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
