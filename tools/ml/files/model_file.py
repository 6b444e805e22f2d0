"""The model file: a zip of one JSON header and plain `.npy` arrays. docs/formats.md describes it."""

import hashlib
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from toolbox.base.paths import AnyPath, guard_reading
from toolbox.errors import ToolboxError
from toolbox.registry import Outline
from toolbox.tools.ml.files import record_parts as stored
from toolbox.tools.ml.files.migration import FORMAT, migrate_header
from toolbox.tools.ml.files.model_parts import ModelHeader, assemble_model, take_apart
from toolbox.tools.ml.learners.registry import restore_learner
from toolbox.tools.ml.models.model import Model
from toolbox.tools.ml.records.soundness import Arrays, require

_HEADER = "model.json"
_MOST_BYTES, _MOST_HEADER_BYTES = 16 * 2**30, 256 * 2**20
_ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, SyntaxError, TokenError)


def write_model(model: Model, path: Path) -> None:
    """Write a complete model. Call its `fit_folds` first, as the file holds the held-out predictions."""
    header, arrays = take_apart(model)
    if not model.has_fitted_folds:
        raise ValueError("A model file needs the held-out predictions. Call fit_folds first.")
    header["sha256"] = _compute_digest(header, arrays)
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(_HEADER, "w") as member:
            member.write(json.dumps(header, indent=2, ensure_ascii=False).encode())
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.ascontiguousarray(values), allow_pickle=False)
        _refuse_oversize(archive)


def read_model(path: AnyPath) -> Model:
    with _open_archive(path) as (archive, header):
        arrays = {}
        for name in archive.namelist():
            if name != _HEADER:
                with archive.open(name) as member:
                    arrays[name.removesuffix(".npy")] = npy.read_array(member, allow_pickle=False)
        require(header.pop("sha256") == _compute_digest(header, arrays), "checksum")
        return assemble_model(ModelHeader.model_validate(migrate_header(header)), arrays)


def read_model_outline(path: AnyPath) -> Outline:
    with _open_archive(path) as (_, header):
        first = ModelHeader.model_validate(migrate_header(header)).members[0]
        learner = restore_learner(first.settings)
        return Outline(
            tuple(p.name for p in first.training.predictors), code=(type(learner),) if learner else ()
        )


@contextmanager
def _open_archive(path: AnyPath) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    with (
        guard_reading(path) as file,
        file.open("rb") as stream,
        stored.explain_decoding_errors("model", OSError, *_ZIP_ERRORS),
        ZipFile(stream) as archive,
    ):
        _refuse_oversize(archive)
        header = json.loads(archive.read(_HEADER))
        stored.check_format(header, "model", FORMAT)
        yield archive, header


def _refuse_oversize(archive: ZipFile) -> None:
    """Check the sizes that the archive states, as zipfile unpacks nothing beyond them."""
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > _MOST_BYTES or archive.getinfo(_HEADER).file_size > _MOST_HEADER_BYTES:
        raise ToolboxError(
            f"a model file holds at most {_MOST_BYTES >> 30} GiB unpacked, and a header of "
            f"{_MOST_HEADER_BYTES >> 20} MiB. Fit fewer trees, or fewer records with the setting sample."
        )


def _compute_digest(header: dict[str, Any], arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, values in sorted(arrays.items()):
        digest.update(f"{name} {values.dtype.str} {values.shape}".encode())
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()
