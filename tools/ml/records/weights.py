"""Reads the column that says how much each record counts in a fit."""

from collections.abc import Sequence

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.tools.ml.records.predictors import read_training_column
from toolbox.values import Table
from toolbox.values.gaps import refuse_in_training


def find_weight_column(
    weight: str | None, available: Sequence[str], columns: Sequence[str] | None, target: str | None
) -> str | None:
    if weight is None:
        return None
    with locate_errors('setting "weight"'):
        name = names.find(weight, available, "column")
        if name == target:
            raise ToolboxError(f'"{name}" is the target, so it cannot be the weight. Name another column.')
        if name in (names.match(column, available) for column in columns or ()):
            raise ToolboxError(
                f'"{name}" is the weight, so it cannot be a predictor. Take it out of columns.'
            )
    return name


def read_weights(table: Table, name: str) -> Floats:
    """Return a weight of 0 or more for each row, or NaN where it is missing."""
    weights, text = read_training_column(table[name], is_listed=True)
    if text is not None:
        raise ToolboxError(
            f'the weights in "{name}" must be numbers, but it holds text such as "{text[-1]}". Correct those '
            "cells, or name another column in the setting weight."
        )
    if len(wrong := weights[(weights < 0) | np.isinf(weights)]):
        raise ToolboxError(
            f'the weights in "{name}" cannot be negative or infinite, but {len(wrong):,} of {len(weights):,} '
            f"are, such as {wrong[0]:g}. Correct them. A weight of 0 leaves a record out."
        )
    refuse_in_training(table, name, weights)
    return weights


def drop_weightless(rows: Ints, weights: Floats, name: str) -> Ints:
    """A record that the model does not learn from must not lend support to its predictions either."""
    kept = rows[weights[rows] > 0]
    if not len(kept):
        raise ToolboxError(
            f'every complete record has a weight of 0 in "{name}". Correct them, or remove that setting.'
        )
    if left_out := len(rows) - len(kept):
        feedback.note(f'Left out {names.format_count(left_out, "record")} with a weight of 0 in "{name}".')
    return kept
