"""The model file: a zip of one JSON header and plain `.npy` arrays. docs/formats.md describes it."""

import hashlib
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from toolbox.errors import ToolboxError
from toolbox.paths import AnyPath, reading
from toolbox.registry import Outline
from toolbox.tools.ml import stored
from toolbox.tools.ml.learner import Learner
from toolbox.tools.methods.trees import LEVELS, NODE, Link, Trees
from toolbox.tools.ml.model import Model
from toolbox.tools.ml.stored import Arrays, array, require
from toolbox.tools.ml.target import Target
from toolbox.values import Deferred

FORMAT = 1

_HEADER = "model.json"
_NODE_FIELDS = NODE.names or ()
_ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, SyntaxError, TokenError)


class _Header(stored.Header):
    target: Target
    training: stored.RecordsHeader
    folds: stored.FoldsHeader | None
    learner: dict[str, Any]
    sampling: dict[str, Any]
    link: Link
    versions: dict[str, str]


def write_model(model: Model, path: Path) -> None:
    header, arrays = _pack(model)
    header = {"kind": "model", "format": FORMAT, **header}
    header["sha256"] = _digest(header, arrays)
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(_HEADER, "w") as member:
            member.write(json.dumps(header, indent=2, ensure_ascii=False).encode())
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.ascontiguousarray(values), allow_pickle=False)


def read_model(path: AnyPath) -> Model:
    with _opened(path) as (archive, header):
        arrays = {}
        for name in archive.namelist():
            if name != _HEADER:
                with archive.open(name) as member:
                    arrays[name.removesuffix(".npy")] = npy.read_array(member, allow_pickle=False)
        require(header.pop("sha256") == _digest(header, arrays), "checksum")
        return _unpack(_Header.model_validate(header), arrays)


def model_outline(path: AnyPath) -> Outline:
    with _opened(path) as (_, header):
        return Outline(tuple(p.name for p in _Header.model_validate(header).training.predictors))


@contextmanager
def _opened(path: AnyPath) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    with (
        reading(path) as file,
        file.open("rb") as stream,
        stored.decoding("model", OSError, *_ZIP_ERRORS),
        ZipFile(stream) as archive,
    ):
        header = json.loads(archive.read(_HEADER))
        stored.check_format(header, "model", FORMAT)
        yield archive, header


def _digest(header: dict[str, Any], arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, values in sorted(arrays.items()):
        digest.update(f"{name} {values.dtype.str} {values.shape}".encode())
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()


def _pack(model: Model) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    training, arrays = stored.pack_records(model.records)
    trees, folds = model.trees, None
    arrays |= {f"nodes_{field}": trees.nodes[field] for field in _NODE_FIELDS}
    arrays |= {"roots": trees.roots, "baseline": trees.baseline, "level_sets": trees.level_sets}
    arrays |= {"observed": model.observed, "importance": model.importance}
    if model.folds and model.heldout:
        folds, fold_arrays = stored.pack_folds(model.folds)
        arrays |= fold_arrays | {"heldout": model.heldout.get()}
    header = {
        "target": asdict(model.target),
        "training": training,
        "folds": folds,
        "learner": model.learner.learner_settings(),
        "sampling": model.sampling,
        "link": trees.link,
        "versions": model.versions,
    }
    return header, arrays


def _unpack(header: _Header, arrays: Arrays) -> Model:
    records, target = stored.unpack_records(header.training, arrays), header.target
    try:
        learner = Learner.checked(header.learner)
    except ToolboxError as error:
        raise ValueError(error) from None
    classes = len(target.classes)
    require(classes != 1 and list(target.classes) == sorted(set(target.classes)), "classes")
    require(len(target.labels) in (0, classes), "classes")
    boosted = "sum" if not classes else "logistic" if classes == 2 else "softmax"
    require(header.link == ("mean" if learner.is_forest else boosted), "link")
    observed = array(arrays, "observed", np.float64, len(records))
    require(not classes or np.array_equal(np.unique(observed), np.arange(classes)), "observed")
    importance = array(arrays, "importance", np.float64, len(records.predictors))
    by_level = np.array([bool(p.levels) and not learner.is_forest for p in records.predictors])
    trees = _trees(arrays, header.link, 1 if header.link == "logistic" else classes or 1, by_level)
    folds, heldout = None, None
    if header.folds:
        folds = stored.unpack_folds(header.folds, arrays, len(records))
        responses = array(arrays, "heldout", np.float64, classes or 1, len(folds.held))
        heldout = Deferred(lambda: responses)
    return Model(
        records, target, observed, learner, trees, importance, folds, heldout, header.sampling,
        header.versions,
    )  # fmt: skip


def _trees(arrays: Arrays, link: Link, outputs: int, by_level: NDArray[np.bool_]) -> Trees:
    nodes = np.empty(len(arrays["nodes_next"]), NODE)
    for field in _NODE_FIELDS:
        nodes[field] = array(arrays, f"nodes_{field}", NODE[field], len(nodes))
    trees = Trees(
        nodes,
        array(arrays, "roots", np.int64, None),
        link,
        array(arrays, "baseline", np.float64, outputs),
        array(arrays, "level_sets", np.bool_, None, LEVELS).view(np.uint8) != 0,
        by_level,
    )
    require(trees.is_sound(), "trees")
    return trees
