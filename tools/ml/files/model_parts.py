"""A model as a header and plain arrays, for its file and for the cache."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from toolbox.errors import ToolboxError
from toolbox.tools.methods.trees import Link
from toolbox.tools.methods.uncertainty.quantile_scores import LEVELS
from toolbox.tools.ml.files import record_parts as stored
from toolbox.tools.ml.files.migration import FORMAT
from toolbox.tools.ml.learners.estimator import Estimator
from toolbox.tools.ml.learners.fitting import unpack_estimator
from toolbox.tools.ml.learners.protocol import Packed
from toolbox.tools.ml.learners.registry import restore_learner
from toolbox.tools.ml.learners.tree_learner import TreeEstimator
from toolbox.tools.ml.models.calibration import Calibration
from toolbox.tools.ml.models.cross_fitting import defer_heldout, with_heldout
from toolbox.tools.ml.models.model import Model, SingleModel
from toolbox.tools.ml.models.per_class import ModelPerClass
from toolbox.tools.ml.records.design import Design
from toolbox.tools.ml.records.soundness import Arrays, UnsoundFile, require, require_array
from toolbox.tools.ml.records.target import Target
from toolbox.tools.ml.records.training import Training
from toolbox.values import Deferred

_STATE = "state/"


class _Member(stored.Header):
    target: Target
    training: stored.RecordsHeader
    folds: stored.FoldsHeader | None
    settings: dict[str, Any]
    link: Link | None = None
    state: dict[str, Any] | None = None
    """The header that a learner packed. Trees have `link` instead."""
    versions: dict[str, str]
    design: Design = Design()
    calibration: Calibration | None = None


class _PerClass(stored.Header):
    target: Target
    before: str | None


class ModelHeader(stored.Header):
    members: Annotated[list[_Member], Field(min_length=1)]
    per_class: _PerClass | None


def pack_model(model: Model) -> Any:
    """Unlike a file, the cache keeps the table, whose columns a later cv may name, and fits no folds."""
    if not model.has_fitted_folds and not model.first_member.learner:
        raise TypeError("Only the imported estimator can fit these folds, and it cannot be packed.")
    tables = [stored.pack_source(member.records) for member in model.members.values()]
    header, arrays = take_apart(model)
    return json.dumps(header), arrays, tables


def unpack_model(content: Any) -> Model:
    header, arrays, tables = content
    return assemble_model(ModelHeader.model_validate(json.loads(header)), arrays, tables)


def take_apart(model: Model) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    packed = [_pack(member) for member in model.members.values()]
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


def _pack(model: SingleModel) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    training, arrays = stored.pack_records(model.records)
    folds = None
    estimator, own = _pack_estimator(model)
    arrays |= own
    arrays["importance"] = model.importance
    if model.observed is not None:
        arrays["observed"] = model.observed
    if model.records.weights is not None:
        arrays["weights"] = model.records.weights
    if model.folds:
        folds, fold_arrays = stored.pack_folds(model.folds)
        arrays |= fold_arrays
    if model.heldout and model.heldout.is_ready:
        arrays["heldout"] = model.heldout.get()
    if model.heldout_quantiles and model.heldout_quantiles.is_ready:
        arrays["heldout_quantiles"] = model.heldout_quantiles.get()
    header = {
        "target": asdict(model.target),
        "training": training,
        "folds": folds,
        "settings": model.settings,
        **estimator,
        "versions": model.versions,
        "design": asdict(model.design),
        "calibration": model.calibration and asdict(model.calibration),
    }
    return header, arrays


def assemble_model(header: ModelHeader, arrays: Arrays, tables: Sequence[Any] = ()) -> Model:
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
    require(target.is_sound, "legend")
    require(all(m.classes == (0, 1) and m.names == members[0].names for m in members), "members")
    return ModelPerClass(target, dict(zip(target.classes, members, strict=True)), header.per_class.before)


def _unpack(header: _Member, arrays: Arrays, table: Any) -> SingleModel:
    records, target = stored.unpack_records(header.training, arrays, table), header.target
    weights = require_array(arrays, "weights", np.float64, len(records)) if "weights" in arrays else None
    require(weights is None or weights.min() > 0, "weights")
    records, classes = replace(records, design=header.design, weights=weights), len(target.classes)
    require(
        list(target.classes) == sorted(set(target.classes)) and len(target.labels) in (0, classes), "classes"
    )
    require(target.is_sound, "legend")
    observed = require_array(arrays, "observed", np.float64, len(records)) if "observed" in arrays else None
    require(observed is None or not classes or np.isin(observed, np.arange(classes)).all(), "observed")
    importance = require_array(arrays, "importance", np.float64, len(records.predictors))
    learner = restore_learner(header.settings)
    packed = _find_packed_estimator(header, arrays)
    trees: Estimator
    if learner is None:
        trees = TreeEstimator.unpack(packed, records.predictors, classes)
    else:
        if observed is None or len(np.unique(observed)) < classes:
            raise UnsoundFile("invalid observed")
        trees = unpack_estimator(learner, packed, Training(records, target, observed))
    folds = stored.unpack_folds(header.folds, arrays, len(records)) if header.folds else None
    require(not header.calibration or header.calibration.is_sound(classes), "calibration")
    shares = header.design.prevalence
    require(len(shares) in (0, classes), "design")
    require(all(0 < share < 1 for share in shares), "design")
    model = SingleModel(records, target, observed, header.settings, trees, importance, folds)
    model = replace(model, versions=header.versions, calibration=header.calibration)
    return _unpack_heldout(model, arrays)


def _unpack_heldout(model: SingleModel, arrays: Arrays) -> SingleModel:
    """What is not stored comes from fitting the folds when it is needed, if that gives the same."""
    folds, learner = model.folds, model.learner
    if folds is None or model.observed is None:
        return model
    training = Training(model.records, model.target, model.observed)
    if learner:
        model = with_heldout(model, defer_heldout(learner, training, folds, model.has_quantiles))
        if "heldout" not in arrays:
            return model
    responses = require_array(arrays, "heldout", np.float64, len(model.classes) or 1, len(folds.held))
    quantiles = None if model.settings.get("estimate") == "nested" else model.heldout_quantiles
    if model.has_quantiles and "heldout_quantiles" in arrays:
        quantiles = Deferred.of(
            require_array(arrays, "heldout_quantiles", np.float64, len(LEVELS), len(folds.held))
        )
    return replace(model, heldout=Deferred.of(responses), heldout_quantiles=quantiles)


def _pack_estimator(model: SingleModel) -> tuple[dict[str, Any], Arrays]:
    """Trees have their own names in the format. Any other estimator is kept apart, so no names clash."""
    packed = model.trees.pack()
    if packed is None:
        raise ToolboxError(
            f"a {model.settings['method']} cannot be saved, as a model file holds only trees. Save its rule "
            "from ml.aoa instead, and keep the estimator yourself."
        )
    if isinstance(model.trees, TreeEstimator):
        return dict(packed.header), packed.arrays
    return {"state": packed.header}, {_STATE + name: array for name, array in packed.arrays.items()}


def _find_packed_estimator(header: _Member, arrays: Arrays) -> Packed:
    if header.state is None:
        return Packed(arrays, {"link": header.link})
    own = {name.removeprefix(_STATE): array for name, array in arrays.items() if name.startswith(_STATE)}
    return Packed(own, header.state)
