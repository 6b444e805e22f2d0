"""Chooses the task and draws the records that `ml.fit` learns from."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import AfterValidator, Field

from toolbox.array_types import Floats, Ints, Truths
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Names, NamesOf
from toolbox.tools.methods import sampling
from toolbox.tools.ml.records.cell_sample import CellSource, find_category_names, join_in_order
from toolbox.tools.ml.records.design import Design
from toolbox.tools.ml.records.memory import refuse_too_large
from toolbox.tools.ml.records.predictors import read_training_column
from toolbox.tools.ml.records.records import Records, TableSource
from toolbox.tools.ml.records.target import (
    MOST_CLASSES,
    Target,
    Task,
    decide_has_classes,
    refuse_amounts,
    refuse_one_class,
)
from toolbox.values import Block
from toolbox.values.raster.description import Holds
from toolbox.values.table.columns import as_labels, label_of


def _refuse_one(sample: float) -> float:
    if sample == 1:
        raise ValueError("1 is ambiguous: one record, or all? For all, leave sample out")
    return sample


class Sampling(Args):
    categorical: Annotated[Names | None, NamesOf("table", "predictors", "drivers")] = None
    """The predictors whose numbers are codes of categories. Text, and layers with category names, are
    categorical without this."""
    sample: Annotated[float, Field(gt=0), AfterValidator(_refuse_one)] | None = None
    """How many of the records are used. A value under 1 is a share of them, and the default is all."""
    stratify: bool = False
    """Whether the sample is drawn from each class separately, in proportion to its size and with at least one
    record of each."""
    seed: Annotated[int, Field(ge=0)] = 1
    """The seed of the random draw of the sample."""

    def draw(self, sizes: list[int], rng: np.random.Generator) -> list[Ints]:
        """Draw ranks within each class if the sample is stratified, and otherwise among all records."""
        if self.sample is not None and self.stratify:
            return sampling.draw_stratified(sizes, self.sample, rng)
        ranks = sampling.draw_simple(sum(sizes), self.sample, rng)
        if len(ranks) < min(2, sum(sizes)):
            raise ToolboxError(
                f"a sample of {self.sample:g} from {sum(sizes):,} records leaves fewer than two. "
                "Raise sample."
            )
        return [ranks]

    @property
    def is_stratified(self) -> bool:
        return self.stratify and self.sample is not None


class Training(NamedTuple):
    records: Records
    target: Target
    observed: Floats

    def with_columns(self, columns: Sequence[int]) -> "Training":
        records = self.records
        if list(columns) == list(range(len(records.names))):
            return self
        predictors = tuple(records.predictors[j] for j in columns)
        return self._replace(
            records=replace(records, predictors=predictors, values=records.values[list(columns)])
        )

    def with_rows(self, rows: Ints) -> "Training":
        """Keep some records. This is only for fitting, as a level may no longer occur."""
        records = replace(self.records, values=self.records.values[:, rows], origin=self.records.origin[rows])
        if records.weights is not None:
            records = replace(records, weights=records.weights[rows])
        return Training(records, self.target, self.observed[rows])

    def without_table(self) -> "Training":
        """Drop the user's table, which other processes do not need."""
        return self._replace(records=replace(self.records, origin=replace(self.records.origin, table=None)))


def from_table(source: TableSource, task: Task, how: Sampling, expects_values: bool = False) -> Training:
    """With `expects_values`, the task auto takes numbers for values unless they are known to be classes."""
    name = str(source.target)
    column, known, holds_classes = source.table[name], source.described[name], source.holds_classes(name)
    values, text = read_training_column(column, is_listed=task == "classes" or holds_classes)
    if text is not None and task == "values":
        raise ToolboxError(
            f'the task is values, but "{name}" holds text such as "{text[-1]}". Correct those '
            "cells, or set task to classes."
        )
    rows = source.find_complete_rows(values)
    distinct, counts = np.unique(values[rows], return_counts=True)
    source.refuse_copies_of(values, rows)
    is_named = text is not None or holds_classes
    holds = "values" if expects_values else known.holds
    has_classes = _check_task(name, task, distinct, counts, is_named, holds, how)
    groups = [rows[values[rows] == value] for value in distinct] if how.is_stratified else [rows]
    ranks = how.draw([len(group) for group in groups], np.random.default_rng(how.seed))
    drawn = np.sort(np.concatenate([group[r] for group, r in zip(groups, ranks, strict=True)]))
    target, observed = Target(name, units=known.units), values[drawn]
    if has_classes:
        positions, classes = as_labels(column.iloc[drawn])
        target, observed = Target(name, tuple(classes)).with_legend(known), positions.astype(np.float64)
    records = replace(source.records(drawn), design=Design.from_table(source.table, name, target.classes))
    if has_classes and task == "auto" and not is_named:
        refuse_amounts(name, values[drawn], records.values)
    return _check_training(Training(records, target, observed), len(rows), len(distinct))


def from_maps(
    source: CellSource, task: Task, how: Sampling, categorical: set[str], expects_values: bool = False
) -> Training:
    (layer,) = source.targets

    def members(block: Block, group: Any) -> Truths:
        usable = source.usable(block)
        return usable if group is None else usable & (block.read(layer).data == group)

    def look(block: Block) -> tuple[dict[Any, int], dict[Hashable, Ints]]:
        values, counts = np.unique(block.read(layer).data[members(block, None)], return_counts=True)
        found = dict(zip(values[: MOST_CLASSES + 1].tolist(), counts.tolist(), strict=False))
        groups = found if how.is_stratified and len(found) <= MOST_CLASSES else [None]
        return found, {group: members(block, group).sum(axis=1) for group in groups}

    sizes: Counter[Any] = Counter()
    per_row = {}
    for window, (found, rows) in source.survey(look):
        per_row[window] = rows
        sizes.update(found if len(sizes) <= MOST_CLASSES else {})
    if not per_row:
        raise source.make_nothing_usable_error()
    distinct, counts = np.array(sorted(sizes.items())).T
    holds = "values" if expects_values else layer.holds
    has_classes = _check_task(layer.name, task, distinct, counts, layer.is_categorical, holds, how)
    total = sum(int(rows.sum()) for groups in per_row.values() for rows in groups.values())
    groups = {value: sizes[value] for value in sorted(sizes)} if how.is_stratified else {None: total}
    refuse_too_large(min(total, sampling.size_of(total, how.sample)), len(source.layers))
    ranks = how.draw(list(groups.values()), np.random.default_rng(how.seed))
    taken = source.take(per_row, dict(zip(groups, ranks, strict=True)), members)
    cells, values = join_in_order(list(taken.values()))
    report_left_out(source, total)
    target, observed = Target(layer.name, units=layer.units), values[-1].copy()
    if has_classes:
        codes, positions = np.unique(observed, return_inverse=True)
        classes = tuple(map(label_of, codes))
        target, observed = (
            Target(layer.name, classes, find_category_names(layer, classes)).with_legend(layer),
            positions * 1.0,
        )
    design = Design()
    if has_classes:
        design = Design.from_counts(
            "representative", [sizes[c] for c in target.classes], source.area_of(total, cells)
        )
    records = replace(source.records(cells, values, categorical), design=design)
    if has_classes and task == "auto" and not layer.is_categorical:
        refuse_amounts(layer.name, values[-1], records.values)
    return _check_training(Training(records, target, observed), total, len(distinct))


def report_left_out(source: CellSource, usable: int) -> None:
    size = source.grid.height * source.grid.width
    if usable < size:
        why = (
            'with a missing value or outside "cells"' if source.cells is not None else "with a missing value"
        )
        feedback.note(f"Left out {size - usable:,} of {size:,} cells {why}.")


def _check_task(
    name: str, task: Task, distinct: Any, counts: Any, is_named: bool, holds: Holds | None, how: Sampling
) -> bool:
    task = "values" if task == "auto" and holds == "values" and not is_named else task
    has_classes = decide_has_classes(name, task, distinct, counts, is_named)
    if how.is_stratified and not has_classes:
        raise ToolboxError(f'stratify needs classes, but "{name}" holds values. Remove it, or set task.')
    return has_classes


def _check_training(training: Training, complete: int, distinct: int) -> Training:
    records, target, observed = training
    refuse_one_class(target, was_sampled=distinct > 1)
    drawn = f", drawn from {complete:,}" if len(records) < complete else ""
    kinds = (f"{p.name} (categorical)" if p.levels else p.name for p in records.predictors)
    feedback.note(
        f"Learning from {names.format_count(len(records), 'record')}{drawn}: {names.format_list(kinds)}."
    )
    numbers = not any(isinstance(value, str) for value in target.classes)
    truth = np.array(target.classes)[observed.astype(np.int64)] if target.classes and numbers else observed
    for name, values in zip(records.names, records.values, strict=True):
        if np.ptp(values) and np.array_equal(values, truth):
            feedback.warn(
                f'The predictor "{name}" equals the target, so the model only copies it. Leave it out.'
            )
    if 0 < len(target.classes) < distinct:
        feedback.warn(
            f"The sample misses {distinct - len(target.classes)} of {distinct} classes, which the "
            "model will never predict. Set stratify, or draw more."
        )
    return training
