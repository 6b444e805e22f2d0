"""What a model predicts: classes or values."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from toolbox import feedback, names
from toolbox.errors import ToolboxError
from toolbox.values import Category
from toolbox.values.columns import Label
from toolbox.values.masks import narrowest

Task = Literal["auto", "classes", "values"]

MOST_CLASSES = 1000
_MOST_AUTOMATIC_CLASSES, _MOST_PLAIN_CLASSES = 50, 20


@dataclass(frozen=True)
class Target:
    name: str
    classes: tuple[Label, ...] = ()
    """Ascending. Empty for values."""
    labels: tuple[str, ...] = ()
    """What the target map called each class, if it had category names."""
    units: str | None = None

    @property
    def class_names(self) -> list[str]:
        return [str(value) for value in self.classes]

    def position_of(self, name: str) -> int:
        """Of a class that a user names, by its value or its category name."""
        known = {each: i for spelling in (self.labels, self.class_names) for i, each in enumerate(spelling)}
        return known[names.find(name, known, "class")]

    def map_codes(self) -> tuple[NDArray[Any], int | None]:
        """Each class as a map holds it, and a spare code. Text is numbered in order, from 0."""
        is_text = all(isinstance(value, str) for value in self.classes)
        codes = np.arange(len(self.classes)) if is_text else np.array(self.classes) * 1
        if codes.dtype.kind not in "iu":
            return codes.astype(np.float64), None
        dtype, spare = narrowest(codes)
        return (codes, None) if spare is None else (codes.astype(dtype), spare)

    def categories(self) -> dict[int, Category]:
        codes = self.map_codes()[0]
        legend = zip(codes.tolist(), self.labels or self.class_names, strict=True)
        return {} if codes.dtype.kind == "f" else {code: Category(name) for code, name in legend}


def is_classes(
    name: str, task: Task, distinct: NDArray[Any], counts: NDArray[np.int64], is_named: bool
) -> bool:
    """Settles the task from the target's distinct values, of which `MOST_CLASSES` + 1 are enough.

    `is_named` says that the values are text, or have category names.
    """
    if task == "auto" and not is_named:
        are_whole = bool((distinct == np.round(distinct)).all())
        chosen = are_whole and len(distinct) <= _MOST_AUTOMATIC_CLASSES
        if chosen and len(distinct) > 1 and 2 * np.count_nonzero(counts <= 2) > len(counts):
            raise ToolboxError(
                f'"{name}" has {len(distinct)} distinct whole numbers, most of them in only one or '
                "two records, so they may be counts. Set task to values or classes."
            )
    else:
        chosen = task != "values"
    if chosen and len(distinct) > MOST_CLASSES:
        raise ToolboxError(
            f'"{name}" has more than {MOST_CLASSES:,} distinct values, the limit for classes. Set '
            "task to values, or merge classes."
        )
    how = "chosen automatically; the setting task changes it" if task == "auto" else "as set"
    what = f"classes ({len(distinct)})" if chosen else "values"
    may_be_values = chosen and task == "auto" and not is_named and len(distinct) > _MOST_PLAIN_CLASSES
    doubt = " So many whole numbers may be measurements: if so, set task to values." * may_be_values
    (feedback.warn if doubt else feedback.note)(f'Task: {what} of "{name}", {how}.{doubt}')
    return chosen


def refuse_one_class(target: Target, was_sampled: bool) -> None:
    if len(target.classes) == 1:
        remedy = "Draw a larger sample, or set stratify." if was_sampled else "Add records of another."
        raise ToolboxError(
            f'the target "{target.name}" has only one class ({names.listed(target.classes)}) in the '
            f"records used, and a model needs at least two. {remedy}"
        )
