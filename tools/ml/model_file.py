"""The model file: a zip of one JSON header and plain `.npy` arrays. docs/formats.md describes it."""

import hashlib
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from tokenize import TokenError
from typing import Annotated, Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from pydantic import Field

from toolbox.errors import ToolboxError
from toolbox.paths import AnyPath, reading
from toolbox.registry import Outline
from toolbox.tools.methods.trees import LEVELS, NODE, Link, Trees
from toolbox.tools.ml import stored
from toolbox.tools.ml.calibration import Calibration
from toolbox.tools.ml.design import Design
from toolbox.tools.ml.fitting import heldout_later
from toolbox.tools.ml.learner import Learner
from toolbox.tools.ml.model import Model, ModelPerClass, SingleModel
from toolbox.tools.ml.stored import Arrays, array, require
from toolbox.tools.ml.target import Target
from toolbox.tools.ml.training import Training
from toolbox.values import Deferred

FORMAT = 1

_HEADER = "model.json"
_MOST_BYTES, _MOST_HEADER_BYTES = 16 * 2**30, 256 * 2**20
_NODE_FIELDS = NODE.names or ()
_ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, SyntaxError, TokenError)


class _Member(stored.Header):
    target: Target
    training: stored.RecordsHeader
    folds: stored.FoldsHeader | None
    settings: dict[str, Any]
    link: Link
    versions: dict[str, str]
    design: Design = Design()
    calibration: Calibration | None = None


class _PerClass(stored.Header):
    target: Target
    before: str | None


class _Header(stored.Header):
    members: Annotated[list[_Member], Field(min_length=1)]
    per_class: _PerClass | None


def write_model(model: Model, path: Path) -> None:
    header, arrays = _plain(model, with_heldout=True)
    header["sha256"] = _digest(header, arrays)
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(_HEADER, "w") as member:
            member.write(json.dumps(header, indent=2, ensure_ascii=False).encode())
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.ascontiguousarray(values), allow_pickle=False)
        _refuse_oversize(archive)


def read_model(path: AnyPath) -> Model:
    with _opened(path) as (archive, header):
        arrays = {}
        for name in archive.namelist():
            if name != _HEADER:
                with archive.open(name) as member:
                    arrays[name.removesuffix(".npy")] = npy.read_array(member, allow_pickle=False)
        require(header.pop("sha256") == _digest(header, arrays), "checksum")
        return _assembled(_Header.model_validate(header), arrays)


def pack_model(model: Model) -> Any:
    """Unlike a file, the cache keeps the table, whose columns a later cv may name, and fits no folds."""
    tables = [stored.pack_source(member.records) for member in model.members.values()]
    header, arrays = _plain(model, with_heldout=False)
    return json.dumps(header), arrays, tables


def unpack_model(content: Any) -> Model:
    header, arrays, tables = content
    return _assembled(_Header.model_validate(json.loads(header)), arrays, tables)


def _plain(model: Model, with_heldout: bool) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    packed = [_pack(member, with_heldout) for member in model.members.values()]
    arrays = {f"{i}/{name}": values for i, (_, own) in enumerate(packed) for name, values in own.items()}
    per_class = None
    if isinstance(model, ModelPerClass):
        per_class = {"target": asdict(model.target), "before": model.before}
    return {
        "kind": "model",
        "format": FORMAT,
        "per_class": per_class,
        "members": [h for h, _ in packed],
    }, arrays


def model_outline(path: AnyPath) -> Outline:
    with _opened(path) as (_, header):
        return Outline(tuple(p.name for p in _Header.model_validate(header).members[0].training.predictors))


@contextmanager
def _opened(path: AnyPath) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    with (
        reading(path) as file,
        file.open("rb") as stream,
        stored.decoding("model", OSError, *_ZIP_ERRORS),
        ZipFile(stream) as archive,
    ):
        _refuse_oversize(archive)
        header = json.loads(archive.read(_HEADER))
        stored.check_format(header, "model", FORMAT)
        yield archive, header


def _refuse_oversize(archive: ZipFile) -> None:
    """By the sizes that it states, past which zipfile unpacks nothing."""
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > _MOST_BYTES or archive.getinfo(_HEADER).file_size > _MOST_HEADER_BYTES:
        raise ToolboxError(
            f"a model file holds at most {_MOST_BYTES >> 30} GiB unpacked, and a header of "
            f"{_MOST_HEADER_BYTES >> 20} MiB. Fit fewer trees, or fewer records with the setting sample."
        )


def _digest(header: dict[str, Any], arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, values in sorted(arrays.items()):
        digest.update(f"{name} {values.dtype.str} {values.shape}".encode())
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()


def _pack(model: SingleModel, with_heldout: bool) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    training, arrays = stored.pack_records(model.records)
    trees, folds = model.trees, None
    if not isinstance(trees, Trees):
        raise ToolboxError(
            f"a {model.settings['method']} cannot be saved, as a model file holds only trees. Save its rule "
            "from ml.aoa instead, and keep the estimator yourself."
        )
    arrays |= {f"nodes_{field}": trees.nodes[field] for field in _NODE_FIELDS}
    arrays |= {name: getattr(trees, name) for name in ("roots", "baseline", "level_sets", "by_level")}
    arrays["importance"] = model.importance
    if model.observed is not None:
        arrays["observed"] = model.observed
    if model.folds:
        folds, fold_arrays = stored.pack_folds(model.folds)
        arrays |= fold_arrays
    if model.heldout and (with_heldout or model.heldout.is_ready or not model.learner):
        arrays["heldout"] = model.heldout.get()
    header = {
        "target": asdict(model.target),
        "training": training,
        "folds": folds,
        "settings": model.settings,
        "link": trees.link,
        "versions": model.versions,
        "design": asdict(model.design),
        "calibration": model.calibration and asdict(model.calibration),
    }
    return header, arrays


def _assembled(header: _Header, arrays: Arrays, tables: Sequence[Any] = ()) -> Model:
    members = [
        _unpack(
            member,
            {name.removeprefix(f"{i}/"): a for name, a in arrays.items() if name.startswith(f"{i}/")},
            tables[i] if tables else None,
        )
        for i, member in enumerate(header.members)
    ]
    if header.per_class is None:
        (model,) = members
        return model
    target = header.per_class.target
    require(len(set(target.classes)) == len(members) and len(target.labels) in (0, len(members)), "classes")
    require(all(m.classes == (0, 1) and m.names == members[0].names for m in members), "members")
    return ModelPerClass(target, dict(zip(target.classes, members, strict=True)), header.per_class.before)


def _unpack(header: _Member, arrays: Arrays, table: Any) -> SingleModel:
    records, target = stored.unpack_records(header.training, arrays, table), header.target
    records, classes = replace(records, design=header.design), len(target.classes)
    require(
        list(target.classes) == sorted(set(target.classes)) and len(target.labels) in (0, classes), "classes"
    )
    boosted = ("sum", "exp") if not classes else ("logistic",) if classes == 2 else ("softmax",)
    require(header.link in ("mean", *boosted), "link")
    observed = array(arrays, "observed", np.float64, len(records)) if "observed" in arrays else None
    require(observed is None or not classes or np.isin(observed, np.arange(classes)).all(), "observed")
    importance = array(arrays, "importance", np.float64, len(records.predictors))
    by_level = array(arrays, "by_level", np.bool_, len(records.predictors)).view(np.uint8) != 0
    require(all(0 < len(records.predictors[j].levels) < LEVELS for j in np.flatnonzero(by_level)), "by_level")
    trees = _trees(arrays, header.link, 1 if header.link == "logistic" else classes or 1, by_level)
    folds = stored.unpack_folds(header.folds, arrays, len(records)) if header.folds else None
    heldout = None
    if folds and observed is not None and "heldout" not in arrays:
        heldout = heldout_later(Learner.of(header.settings), Training(records, target, observed), folds)
    elif folds and observed is not None:
        responses = array(arrays, "heldout", np.float64, classes or 1, len(folds.held))
        heldout = Deferred.of(responses)
    require(not header.calibration or header.calibration.is_sound(classes), "calibration")
    shares = header.design.prevalence
    require(len(shares) == classes if shares else header.design.kind != "rebalanced", "design")
    require(all(0 < share < 1 for share in shares), "design")
    return SingleModel(
        records,
        target,
        observed,
        header.settings,
        trees,
        importance,
        folds,
        heldout,
        header.versions,
        header.calibration,
    )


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
