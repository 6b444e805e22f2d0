"""The rule file: JSON that explains the rule, followed by the records that it needs."""

import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from toolbox.base.paths import AnyPath, guard_reading
from toolbox.registry import Quantile
from toolbox.tools.ml.applicability.rule import Distance, Measure, Rule
from toolbox.tools.ml.files import record_parts as stored
from toolbox.tools.ml.records.soundness import Arrays, require_array

FORMAT = 1

Amount = Annotated[float, Field(ge=0)]


class _Header(stored.Header):
    threshold: Amount
    review_threshold: Amount
    review_quantile: Quantile
    mean_distance: Annotated[float, Field(gt=0)]
    mean_distance_error: Amount
    distance: Distance
    tails: tuple[Quantile, Quantile]
    weights_from: str
    weights: dict[str, Amount]
    training: stored.RecordsHeader
    training_folds: stored.FoldsHeader


def write_rule(rule: Rule, path: Path) -> None:
    header, arrays = _take_apart(rule)
    arrays.pop("locations", None)  # A rule does not need them, and they can be confidential.
    compact = {
        "training_folds": header.pop("training_folds"),
        "arrays": {k: v.tolist() for k, v in arrays.items()},
    }
    readable = json.dumps(header, indent=2, ensure_ascii=False).removesuffix("\n}")
    path.write_text(f"{readable},\n  {json.dumps(compact)[1:-1]}\n}}\n", encoding="utf-8")


def read_rule(path: AnyPath) -> Rule:
    with guard_reading(path) as file, stored.explain_decoding_errors("rule", AttributeError):
        content = json.loads(file.read_bytes())
        stored.check_format(content, "rule", FORMAT)
        floats = ("records", "training_di")
        arrays = {k: np.array(v, float if k in floats else None) for k, v in content["arrays"].items()}
        return _assemble_rule(_Header.model_validate(content), arrays)


def pack_rule(rule: Rule) -> Any:
    header, arrays = _take_apart(rule)
    return json.dumps(header), arrays, stored.pack_source(rule.measure.records)


def unpack_rule(content: Any) -> Rule:
    header, arrays, table = content
    return _assemble_rule(_Header.model_validate(json.loads(header)), arrays, table)


def _take_apart(rule: Rule) -> tuple[dict[str, Any], dict[str, Any]]:
    training, arrays = stored.pack_records(rule.measure.records)
    folds, fold_arrays = stored.pack_folds(rule.measure.folds)
    header = {
        "kind": "rule",
        "format": FORMAT,
        **rule.description(),
        "training": training,
        "training_folds": folds,
    }
    return header, arrays | fold_arrays | {"training_di": rule.training_di}


def _assemble_rule(header: _Header, arrays: Arrays, table: Any = None) -> Rule:
    records = stored.unpack_records(header.training, arrays, table)
    folds = stored.unpack_folds(header.training_folds, arrays, len(records))
    weights = np.array([header.weights[name] for name in records.names])
    measure = Measure(
        records, folds, weights, header.weights_from, header.distance, header.review_quantile, header.tails
    )
    di = require_array(arrays, "training_di", np.float64, len(folds.held))
    distances = header.mean_distance, header.mean_distance_error
    return Rule(measure, *distances, di, header.threshold, header.review_threshold)
