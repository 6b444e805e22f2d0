"""Training records, and how they are taken from a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from toolbox import feedback, names
from toolbox.errors import ToolboxError, located
from toolbox.registry import Args, Name
from toolbox.spatial.places import Places
from toolbox.tools.cv.folds import Ints
from toolbox.tools.cv.origin import Origin
from toolbox.tools.ml.design import Design
from toolbox.tools.ml.predictors import Floats, Predictor, find_predictors, read_training_column, with_levels
from toolbox.values import Table
from toolbox.values.gaps import refuse_in_training
from toolbox.values.places import attribute_names


@dataclass(frozen=True, eq=False)
class Records:
    """Complete records. Every level of a categorical predictor occurs in them."""

    predictors: tuple[Predictor, ...]
    values: Floats
    """(predictor, record)"""
    origin: Origin
    design: Design = field(default_factory=Design)

    def __len__(self) -> int:
        return int(self.values.shape[1])

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(predictor.name for predictor in self.predictors)

    @cached_property
    def indexed(self) -> Floats:
        return with_levels(self.values, self.predictors)


class Tagging(Args):
    id: Name | None = None
    """The training table's column of record ids. It is kept, to name analogues, and is no predictor."""
    site: Name | None = None
    """The same for the column of sites."""

    @property
    def tag_columns(self) -> list[str]:
        return [name for name in (self.id, self.site) if name]

    def tagged(self, records: Records) -> Records:
        if not self.tag_columns:
            return records
        return replace(records, origin=records.origin.tagged(id=self.id, site=self.site))


def predictor_columns(
    available: Sequence[str], columns: Sequence[str] | None, target: str | None, other: Iterable[str]
) -> list[str]:
    """`columns`, or by default all but the target and the `other` ones."""
    if columns is None:
        reserved = {target, *(names.match(name, available) for name in other)}
        chosen = [name for name in available if name not in reserved]
    else:
        chosen = find_predictors(columns, available, "table")
    if target in chosen:
        raise ToolboxError(f'"{target}" is the target, so it cannot be a predictor. Take it out of columns.')
    if not chosen:
        raise ToolboxError("the table has no column to use as a predictor. Add some.")
    return chosen


def find_categorical(listed: Sequence[str] | None, predictors: Sequence[str]) -> set[str]:
    with located('setting "categorical"'):
        return {names.find(name, predictors, "predictor") for name in listed or ()}


class TableSource:
    """The predictor columns of a training table, before any record is left out."""

    def __init__(
        self,
        table: Table,
        columns: Sequence[str] | None,
        categorical: Sequence[str] | None,
        target: str | None,
        other: Iterable[str],
    ) -> None:
        self.table, self.target = table, target
        other = [*other, *(_coordinate_columns(table) if columns is None else ())]
        self.names = predictor_columns(attribute_names(table), columns, target, other)
        self.categorical = find_categorical(categorical, self.names)
        self.categorical |= {name for name in self.names if table[name].dtype.name == "category"}
        read = [read_training_column(table[name], name in self.categorical) for name in self.names]
        self.values = np.stack([values for values, _ in read])
        self.labels = [labels for _, labels in read]
        if columns is None:
            self._refuse_ids()

    def complete_rows(self, target: Floats | None = None) -> Ints:
        """Reports how many are left out."""
        gaps = dict(zip(self.names, ~np.isfinite(self.values), strict=True))
        if target is not None:
            gaps[str(self.target)] = ~np.isfinite(target)
        rows = np.flatnonzero(~np.any(list(gaps.values()), axis=0))
        for name, values in [*zip(self.names, self.values, strict=True), (str(self.target), target)]:
            if values is not None:
                refuse_in_training(self.table, name, values)
        causes = names.listed(f"{name}: {gap.sum():,}" for name, gap in gaps.items() if gap.any())
        if not len(self.table):
            raise ToolboxError("the table has no records. Add some.")
        if not len(rows):
            raise ToolboxError(
                f"no record is complete: each of the {len(self.table):,} has a missing or infinite "
                f"value ({causes}). Fill the gaps, or leave those columns out with the setting columns."
            )
        if left_out := len(self.table) - len(rows):
            feedback.warn(
                f"Left out {left_out:,} of {len(self.table):,} records with a missing or infinite "
                f"value ({causes})."
            )
        return rows

    def records(self, rows: Ints) -> Records:
        values, predictors = np.ascontiguousarray(self.values[:, rows]), []
        for name, row, labels in zip(self.names, values, self.labels, strict=True):
            if labels is not None:
                used, row[:] = np.unique(row.astype(np.int64), return_inverse=True)
                levels = tuple(map(float, range(len(used))))
                predictors.append(Predictor(name, levels, tuple(labels[i] for i in used), True))
            else:
                codes = np.unique(row).tolist() if name in self.categorical else []
                predictors.append(Predictor(name, tuple(codes)))
        return Records(tuple(predictors), values, Origin.of(self.table, rows, self.target))

    def _refuse_ids(self) -> None:
        for name, row, labels in zip(self.names, self.values, self.labels, strict=True):
            if labels is not None and 1 < len(labels) == np.isfinite(row).sum():
                raise ToolboxError(
                    f'no value repeats in the text column "{name}", so it looks like an id, which '
                    "predicts nothing. Name it in the setting id, or list the predictors in columns."
                )


def _coordinate_columns(table: Table) -> list[str]:
    """Columns that only repeat the geometry, as `points_from_xy` leaves them."""
    places = Places.of(table)
    if places is None or not len(table):
        return []
    found = [
        name
        for name in attribute_names(table)
        if table[name].dtype.kind in "iuf"
        and any(
            np.array_equal(table[name].to_numpy(float, na_value=np.nan), axis, equal_nan=True)
            for axis in places.xy
        )
    ]
    if found:
        feedback.note(f"Coordinates are no predictors unless columns lists them: {names.listed(found)}.")
    return found
