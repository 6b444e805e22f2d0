"""A predictor, and how its values in any table or layer become numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.values import Map
from toolbox.values.raster.units import are_same_units
from toolbox.values.table.columns import as_labels, as_numbers, label_of
from toolbox.values.table.dates import as_dates, format_dates, holds_dates

_MEASUREMENT = re.compile(r"[-+<>~$€£]?\s*(\d*[.,]\d+\s*\D{0,8}|\d+\s*%)")


@dataclass(frozen=True)
class Predictor:
    name: str
    levels: tuple[float, ...] = ()
    """The ascending codes of a categorical predictor. Text is coded by its sorted position."""
    labels: tuple[str, ...] = ()
    """The name of each level, where they have names."""
    is_text: bool = False
    units: str | None = None

    def from_column(self, column: Any) -> Floats:
        """Convert a column to numbers, with NaN where a value is missing."""
        numbers = as_numbers(column)
        if numbers is not None and not self.is_text:
            return numbers
        positions, found = as_labels(column)
        if self.is_text and holds_dates(column):
            codes = dict(zip(self._spell_as_dates(), self.levels, strict=True))
            return np.array([*(codes.get(str(label), self.levels[0] - 1) for label in found), np.nan])[
                positions
            ]
        if not self.labels and (text := [str(t) for t in found if _as_number(str(t)) is None]):
            raise ToolboxError(
                f'the predictor "{self.name}" was numbers in training, but here it holds text such '
                f'as "{text[0]}". Correct or empty those cells.'
            )
        if numbers is not None and found:
            self._refuse_bare_codes("a column of numbers")
        return np.array([*(self._find_code(str(label)) for label in found), np.nan])[positions]

    def from_layer(self, layer: Map, values: Floats) -> Floats:
        """Recode the values of complete cells, where both the layer and the training data name them."""
        if not (self.is_text or (self.labels and layer.categories)):
            return values
        found, positions = np.unique(values, return_inverse=True)
        named = (layer.categories.get(code) for code in found.tolist())
        labels = (c.name if c else str(label_of(v)) for c, v in zip(named, found, strict=True))
        return np.array([self._find_code(label) for label in labels], np.float64)[positions]

    def check_layer(self, layer: Map) -> None:
        if self.is_text and not layer.categories:
            self._refuse_bare_codes("a layer without category names")
        if self.units and layer.units and not are_same_units(self.units, layer.units):
            raise ToolboxError(
                f'the predictor "{self.name}" was in {self.units} in training, but this layer is in '
                f"{layer.units}. Convert it with raster.calc, or correct it with the reader option units."
            )

    def positions(self, codes: Floats) -> Floats:
        """Give the position of each code among the levels, or -1."""
        levels = np.array(self.levels)
        found = np.searchsorted(levels[:-1], codes)
        return np.where(levels[found] == codes, found, -1.0)

    def list_level_names(self) -> list[str]:
        return list(self.labels) or [str(label_of(level)) for level in self.levels]

    @cached_property
    def _codes(self) -> dict[Any, float]:
        """The code of each label, and of its plain spelling and its number where those are not ambiguous."""
        codes: dict[Any, float] = dict(zip(self.labels, self.levels, strict=False))
        for spelling in (names.simplify_name, _as_number):
            others = [spelling(label) for label in self.labels]
            unusable = {None, *names.find_repeated(others)}  # type: ignore[arg-type]
            pairs = zip(others, self.levels, strict=False)
            codes = {other: code for other, code in pairs if other not in unusable} | codes
        return codes

    def _find_code(self, label: str) -> float:
        number = _as_number(label)
        for spelling in (label, names.simplify_name(label), number):
            if spelling in self._codes:
                return self._codes[spelling]
        return self.levels[0] - 1 if self.is_text or number is None else number

    def _spell_as_dates(self) -> list[str]:
        """The training table may have held its dates as text, in any spelling."""
        import pandas as pd

        try:
            return list(format_dates(as_dates(pd.Series(self.labels))))
        except ToolboxError:
            raise ToolboxError(
                f'the predictor "{self.name}" was text in training ({names.format_list(self.labels, 4)}), '
                "but here it holds dates. Read the table with that column under the option text."
            ) from None

    def _refuse_bare_codes(self, what: str) -> None:
        if all(_as_number(label) is None for label in self.labels):
            raise ToolboxError(
                f'the predictor "{self.name}" was text in training ({names.format_list(self.labels, 4)}), '
                f"but here it is {what}. Use the same names or the same codes in both."
            )


def _as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def read_training_column(column: Any, is_listed: bool) -> tuple[Floats, list[str] | None]:
    """Read a column as numbers. Text becomes positions among its sorted labels, which are returned too."""
    if holds_dates(column) and not is_listed:
        raise ToolboxError(
            f'the column "{column.name}" holds dates. Turn them into numbers with table.calc, as in '
            f"doy({column.name}), or leave it out of columns. If each date is a category, list the column "
            "under categorical (for a target, set task to classes)."
        )
    if column.dtype.kind in "mc":
        raise ToolboxError(
            f'the column "{column.name}" holds {column.dtype} values. Turn them into numbers, such '
            "as the day of the year, or leave the column out with the setting columns."
        )
    numbers = as_numbers(column)
    if numbers is not None:
        return numbers, None
    positions, found = as_labels(column)
    labels = [str(label) for label in found]
    if not is_listed:
        _refuse_numbers_as_text(str(column.name), labels)
    return np.where(positions < 0, np.nan, positions), labels


def _refuse_numbers_as_text(name: str, labels: Sequence[str]) -> None:
    """One stray word, or a unit in each cell, would turn measurements into categories."""
    words = [label for label in labels if _as_number(label) is None]
    measured = [label for label in labels if _MEASUREMENT.fullmatch(label)]
    if 2 * len(measured) > len(labels) or 0 < 4 * len(words) < len(labels):
        raise ToolboxError(
            f'the column "{name}" looks like numbers, but is text because of values such as '
            f'"{(words or labels)[0]}". Make them plain numbers. If they are categories, list the '
            "column under categorical (for a target, set task to classes)."
        )


def refuse_beyond_float32(predictors: Sequence[Predictor], values: Floats) -> None:
    for predictor, row in zip(predictors, values, strict=True):
        if np.abs(row).max() > np.finfo(np.float32).max:
            raise ToolboxError(
                f'"{predictor.name}" reaches {np.abs(row).max():.2g}, beyond float32. If that '
                "is a nodata value, make it missing; else rescale the predictor."
            )


def with_levels(values: Floats, predictors: Sequence[Predictor], chosen: Any = None) -> Floats:
    """Replace codes by the positions of their levels, in all categorical predictors or in `chosen`."""
    chosen = [bool(predictor.levels) for predictor in predictors] if chosen is None else chosen
    if not any(chosen):
        return values
    rows = zip(predictors, values, chosen, strict=True)
    return np.stack([predictor.positions(row) if is_chosen else row for predictor, row, is_chosen in rows])


def merge_predictors(versions: Sequence[Predictor]) -> Predictor:
    """Merge what several samples of the same layer saw of one predictor."""
    levels = sorted({level for predictor in versions for level in predictor.levels})
    named = {level: label for p in versions for level, label in zip(p.levels, p.labels, strict=False)}
    labels = tuple(named[level] for level in levels) if len(named) == len(levels) else ()
    return replace(versions[0], levels=tuple(levels), labels=labels)
