"""Zarr stores, which are folders. Maps are written in version 2, which more programs read."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from toolbox.base.confinement import is_confined, require_allowed
from toolbox.errors import ToolboxError
from toolbox.io.raster.cf.file import make_layers, open_tree
from toolbox.io.raster.cf.layout import Layout
from toolbox.io.raster.cf.writing import CfWriter, Container, Piece, StoredVariable
from toolbox.io.raster.formats import RasterHandler
from toolbox.io.raster.gdal.file import DAMAGED
from toolbox.io.raster.geotiff.cell_types import DType
from toolbox.io.raster.options import StackOptions
from toolbox.values import Map, Stack
from toolbox.values.blocks.writers import BlockWriter
from toolbox.values.raster.cf_names import MEMBERS

_ENGINE = {"engine": "zarr", "consolidated": False}
_COMPRESSOR: Any = {"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 1}
# Beside a store's headers, GDAL and file managers leave files that nobody would miss.
_HEADERS = re.compile(r"zarr\.json|\.z(group|array|attrs|metadata)|pam\.aux\.xml|\.DS_Store|Thumbs\.db")
_IN_ARRAY = re.compile(rf"{_HEADERS.pattern}|c|\d+(\.\d+)*")


class Zarr(RasterHandler):
    def accepts(self, path: Path) -> bool:
        return path.is_dir()

    def read(self, path: Path, options: StackOptions) -> list[Map]:
        _check_store(path)
        with open_tree(path, _ENGINE) as tree:
            layers = make_layers(tree, path, _ENGINE, options)
            if not layers and any("dggs" in node.attrs for node in tree.subtree):
                raise ToolboxError(
                    "it holds a list of HEALPix cells or the like, and no raster. Open it with xdggs."
                )
            return layers

    def make_writer(self, raster: Map | Stack, path: Path, dtype: DType | None, is_cog: bool) -> BlockWriter:
        return CfWriter(raster, _Store(path), dtype)

    def check_replaceable(self, path: Path) -> None:
        if path.is_dir() and (foreign := _find_foreign_entry(path)):
            raise ToolboxError(
                f"{path} is a folder that holds {foreign.relative_to(path)}, which the toolbox did not write "
                "and which would be lost. Move that, or choose another name."
            )


class _Store(Container):
    def create(self, layout: Layout, variables: Sequence[StoredVariable]) -> None:
        import zarr

        members = " ".join([*layout.coordinates, *(each.variable.name for each in variables)])
        about: dict[str, Any] = layout.attributes | {MEMBERS: members}
        self._group = zarr.open_group(self.path, mode="w", zarr_format=2, attributes=about)
        for name, (dimensions, values, attributes) in layout.coordinates.items():
            self._add(name, dimensions, attributes, values.shape, values.shape, values.dtype)[...] = values
        # GDAL looks for the CRS here.
        crs = {"_CRS": {"wkt": layout.grid.crs.to_wkt(version="WKT2_2019")}} if layout.grid.crs else {}
        self._arrays = {
            each.variable.name: self._add(
                each.variable.name, each.variable.dimensions, each.attributes | crs,
                tuple(layout.sizes[name] for name in each.variable.dimensions), each.chunks, each.type.dtype,
                each.nodata,
            )
            for each in variables
        }  # fmt: skip

    def _add(
        self, name: str, dimensions: Sequence[str], attributes: Mapping[str, Any], shape: tuple[int, ...],
        chunks: tuple[int, ...], dtype: np.dtype[Any], nodata: Any = None,
    ) -> Any:  # fmt: skip
        plain = {
            key: value.tolist() if isinstance(value, np.ndarray) else value
            for key, value in attributes.items()
        }
        return self._group.create_array(
            name, shape=shape, chunks=chunks, dtype=dtype, fill_value=nodata,
            compressors=_COMPRESSOR,
            attributes=plain | {"_ARRAY_DIMENSIONS": list(dimensions)},
            config={"write_empty_chunks": nodata is None},
        )  # fmt: skip

    def put(self, pieces: Iterable[Piece]) -> None:
        for name, index, cells in pieces:
            self._arrays[name][index] = cells

    def finish(self, attributes: Mapping[str, str]) -> None:
        import zarr

        self._group.attrs.update(attributes)
        zarr.consolidate_metadata(self.path, zarr_format=2)


def _find_foreign_entry(group: Path) -> Path | None:
    """Find something that is neither a header, nor a member that the group lists, nor a chunk of one."""
    members = _read_members(group)
    for entry in sorted(group.iterdir()):
        if entry.name not in members or not entry.is_dir():
            found = None if _HEADERS.fullmatch(entry.name) else entry
        elif _read_members(entry):
            found = _find_foreign_entry(entry)
        else:
            found = next((part for part in entry.rglob("*") if not _IN_ARRAY.fullmatch(part.name)), None)
        if found:
            return found
    return None


def _read_members(group: Path) -> set[str]:
    for header in (group / ".zattrs", group / "zarr.json"):
        with suppress(OSError, ValueError, KeyError, AttributeError, TypeError):
            content = json.loads(header.read_bytes())
            return set(content.get("attributes", content)[MEMBERS].split())
    return set()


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
