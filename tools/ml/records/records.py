"""Training records, and how they are taken from a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Args, Name, NamesOf
from toolbox.spatial.distances import Metric
from toolbox.tools.cv.origin import Origin
from toolbox.tools.cv.predictor_columns import find_other_columns
from toolbox.tools.ml.records.design import Design
from toolbox.tools.ml.records.predictor_columns import (
    choose_predictor_columns,
    refuse_copies,
    refuse_ids_and_coordinates,
    require_predictors,
)
from toolbox.tools.ml.records.predictors import Predictor, read_training_column, with_levels
from toolbox.tools.ml.records.weights import drop_weightless, read_weights
from toolbox.values import Table
from toolbox.values.gaps import refuse_in_training
from toolbox.values.table.columns import as_numbers
from toolbox.values.table.description import description_of
from toolbox.values.table.geometry import list_attribute_names


@dataclass(frozen=True, eq=False)
class Records:
    """Complete records. Every level of a categorical predictor occurs in them."""

    predictors: tuple[Predictor, ...]
    values: Floats
    """The predictors, as (predictor, record)."""
    origin: Origin
    design: Design = field(default_factory=Design)
    metric: Metric | None = None
    """Where the predictors are nothing but the coordinates of this metric, which mean nothing to a user."""
    weights: Floats | None = None
    """How much each record counts in a fit, if the user said so. All are above 0."""

    def __len__(self) -> int:
        return int(self.values.shape[1])

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(predictor.name for predictor in self.predictors)

    @cached_property
    def indexed(self) -> Floats:
        return with_levels(self.values, self.predictors)


class TagArgs(Args):
    id: Annotated[Name | None, NamesOf("training")] = None
    """The column of record ids in the training table. It is no predictor, and is kept to name the nearest
    records."""
    site: Annotated[Name | None, NamesOf("training")] = None
    """The column of sites. It is no predictor, and the records of one site are held out together."""

    @property
    def tag_columns(self) -> list[str]:
        return [name for name in (self.id, self.site) if name]

    def with_tags(self, records: Records) -> Records:
        if not self.tag_columns:
            return records
        return replace(records, origin=records.origin.with_tags(id=self.id, site=self.site))


def find_categorical(listed: Sequence[str] | None, predictors: Sequence[str]) -> set[str]:
    with locate_errors('setting "categorical"'):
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
        needs_predictors: bool = True,
        weights: Sequence[str] = (),
    ) -> None:
        self.table, self.target = table, target
        self.described = description_of(table)
        self.weights = {name: read_weights(table, name) for name in weights}
        """By column. Models that are compared may each have their own."""
        other = [*other, *weights]
        unused = find_other_columns(table, target) if columns is None else []
        if unused := [name for name in unused if name not in weights]:
            feedback.note(f"Not used as predictors, unless columns lists them: {names.format_list(unused)}.")
            other = [*other, *unused]
        self.names = choose_predictor_columns(list_attribute_names(table), columns, target, other)
        if needs_predictors:
            require_predictors(self.names)
        self.categorical = find_categorical(categorical, self.names)
        self.categorical |= {name for name in self.names if self.holds_classes(name)}
        read = [read_training_column(table[name], name in self.categorical) for name in self.names]
        self.values = np.array([values for values, _ in read]).reshape(len(read), len(table))
        self.labels = [labels for _, labels in read]
        self._unknown = {
            name: values
            for name, values in zip(self.names, self.values, strict=True)
            if columns is None and not self.described[name].role
        }
        """The predictors that were neither listed nor sampled from a layer."""
        texts = [name for name, labels in zip(self.names, self.labels, strict=True) if labels is not None]
        refuse_ids_and_coordinates(self._unknown, texts)

    def holds_classes(self, name: str) -> bool:
        """Whether its type or its description says so."""
        column = self.table[name]
        if column.dtype.name == "category":
            return True
        if self.described[name].holds != "classes":
            return False
        numbers = as_numbers(column)
        return numbers is None or not (numbers % 1 > 0).any()

    def find_complete_rows(self, target: Floats | None = None) -> Ints:
        """Find the rows without a gap, and report how many others are left out."""
        gaps = dict(zip(self.names, ~np.isfinite(self.values), strict=True))
        if target is not None:
            gaps[str(self.target)] = ~np.isfinite(target)
        gaps |= {name: np.isnan(weights) for name, weights in self.weights.items()}
        rows = np.flatnonzero(~np.any(list(gaps.values()), axis=0))
        for name, values in [*zip(self.names, self.values, strict=True), (str(self.target), target)]:
            if values is not None:
                refuse_in_training(self.table, name, values)
        causes = names.format_list(f"{name}: {gap.sum():,}" for name, gap in gaps.items() if gap.any())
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
        for name, weights in self.weights.items():
            rows = drop_weightless(rows, weights, name)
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
                predictors.append(Predictor(name, tuple(codes), units=self.described[name].units))
        return Records(tuple(predictors), values, Origin.of(self.table, rows, self.target))

    def weigh(self, records: Records, column: str | None) -> Records:
        """Give records of this table the weights of one column."""
        return replace(records, weights=self.weights[column][records.origin.rows]) if column else records

    def refuse_copies_of(self, target: Floats, rows: Ints) -> None:
        refuse_copies({name: values[rows] for name, values in self._unknown.items()}, target[rows])
