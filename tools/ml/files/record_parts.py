"""What model files and rule files share: records and folds as JSON and plain arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from toolbox.errors import ToolboxError
from toolbox.spatial.places import Places
from toolbox.tools.cv.folds import ARRAYS, Folds
from toolbox.tools.cv.origin import Labels, Origin
from toolbox.tools.ml.records.predictors import Predictor
from toolbox.tools.ml.records.records import Records
from toolbox.tools.ml.records.soundness import Arrays, require, require_array
from toolbox.values.table.columns import Label
from toolbox.values.table.packing import pack_table, unpack_table


class Header(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class TagHeader(Header):
    column: str
    labels: list[Label]


class RecordsHeader(Header):
    predictors: list[Predictor]
    table_rows: int
    is_from_maps: bool
    crs: str | None
    tags: dict[Literal["id", "site", "group"], TagHeader]


class FoldsHeader(Header):
    description: str
    labels: list[Label]
    is_random: bool = False
    is_shaped_by_map: bool = False


@contextmanager
def explain_decoding_errors(what: str, *errors: type[Exception]) -> Iterator[None]:
    errors += ValueError, KeyError, TypeError, OverflowError, RecursionError, MemoryError
    try:
        yield
    except errors as error:
        cause = " ".join(str(error).split())[:120]
        raise ToolboxError(
            f"this is no {what} file, or it is damaged or was tampered with ({cause}). Restore it "
            f"from a copy, or make the {what} again."
        ) from None


def check_format(content: Any, kind: str, newest: int) -> None:
    require(isinstance(content, dict) and content.get("kind") == kind, "kind of file")
    version = content["format"]
    if type(version) is int and version > newest:
        raise ToolboxError(
            f"this {kind} is in format {version}, and this toolbox reads up to {newest}. Upgrade it."
        )
    require(type(version) is int and version >= 1, "format")


def pack_records(records: Records) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    origin = records.origin
    header = {
        "predictors": [asdict(predictor) for predictor in records.predictors],
        "table_rows": origin.total,
        "is_from_maps": origin.is_from_maps,
        "crs": origin.places and origin.places.crs,
        "tags": {role: {"column": tag.column, "labels": tag.labels} for role, tag in origin.tags.items()},
    }
    locations = {"locations": origin.places.xy} if origin.places else {}
    tags = {role: tag.positions for role, tag in origin.tags.items()}
    return header, {"records": records.values, "rows": origin.rows, **locations, **tags}


def pack_source(records: Records) -> Any:
    """Pack the table that the records came from. Only the cache keeps it."""
    origin = records.origin
    return None if origin.table is None else (pack_table(origin.table), origin.target)


def unpack_records(header: RecordsHeader, arrays: Arrays, source: Any = None) -> Records:
    values = require_array(arrays, "records", np.float64, len(header.predictors), None)
    rows = require_array(arrays, "rows", np.int64, values.shape[1])
    require(values.size and rows[0] >= 0 and rows[-1] < header.table_rows, "rows")
    require((np.diff(rows) > 0).all(), "rows")
    require(len({predictor.name for predictor in header.predictors}) == len(values), "predictors")
    for predictor, row in zip(header.predictors, values, strict=True):
        require(not predictor.levels or np.array_equal(predictor.levels, np.unique(row)), "levels")
        require(len(predictor.labels) in (0, len(predictor.levels)), "labels")
        require(predictor.labels or not predictor.is_text, "labels")
    places = None
    if "locations" in arrays:
        places = Places(
            require_array(arrays, "locations", np.float64, 2, len(rows), finite=False), header.crs
        )
    tags = {
        str(role): Labels(tag.column, require_array(arrays, role, np.int64, len(rows)), tag.labels)
        for role, tag in header.tags.items()
    }
    require(
        all(tag.positions.min() >= -1 and tag.positions.max() < len(tag.labels) for tag in tags.values()),
        "tags",
    )
    table, target = (unpack_table(source[0]), source[1]) if source else (None, None)
    origin = Origin(rows, header.table_rows, places, table, target, header.is_from_maps, tags)
    return Records(tuple(header.predictors), values, origin)


def pack_folds(folds: Folds) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    header = {"description": folds.description, "labels": list(folds.labels), "is_random": folds.is_random}
    if folds.is_shaped_by_map:
        header["is_shaped_by_map"] = True
    return header, {f"folds_{name}": getattr(folds, name) for name in ARRAYS}


def unpack_folds(header: FoldsHeader, arrays: Arrays, records: int) -> Folds:
    parts = {name: require_array(arrays, f"folds_{name}", np.int64, None) for name in ARRAYS}
    # The first files of format 1 lack this field, and say it only in their description.
    is_shaped = header.is_shaped_by_map or header.description.startswith("kNNDM (")
    folds = Folds(
        header.description, header.labels, **parts, is_random=header.is_random, is_shaped_by_map=is_shaped
    )
    require(folds.is_sound(records), "folds")
    return folds
