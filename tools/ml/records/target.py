"""What a model predicts: classes or values."""

from dataclasses import dataclass, replace
from itertools import count, zip_longest
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.tools.methods.task_evidence import look_like_amounts
from toolbox.values import Category
from toolbox.values.raster.description import Colour, Description
from toolbox.values.raster.masks import choose_narrowest_type
from toolbox.values.raster.titles import find_presence
from toolbox.values.table.columns import Label
from toolbox.values.table.description import Column

Task = Literal["auto", "classes", "values"]

MOST_CLASSES = 1000
_MOST_AUTOMATIC_CLASSES = 50


@dataclass(frozen=True)
class Target:
    name: str
    classes: tuple[Label, ...] = ()
    """The classes in ascending order. A target of values has none."""
    labels: tuple[str, ...] = ()
    """What the target map called each class, if it had category names."""
    units: str | None = None
    codes: tuple[int, ...] = ()
    """For classes of text: each one's code in the map that it was sampled from."""
    colours: tuple[Colour | None, ...] = ()

    @property
    def is_sound(self) -> bool:
        return {len(self.codes), len(set(self.codes)), len(self.colours)} <= {0, len(self.classes)}

    def with_legend(self, legend: Description | Column) -> "Target":
        """Add the codes and colours that its classes had in a map. A new name gets a new code."""
        target, codes = self, self.classes
        if legend.categories and all(isinstance(name, str) for name in self.classes):
            known = {
                category.name: code for code, category in sorted(legend.categories.items(), reverse=True)
            }
            known = {name: int(name) for name in self.class_names if name.lstrip("-").isdecimal()} | known
            spare = count(max(known.values()) + 1)
            target = replace(
                self, codes=tuple(known[n] if n in known else next(spare) for n in self.class_names)
            )
            target, codes = (target, target.codes) if target.is_sound else (self, ())
        given: dict[Any, Any] = {
            **legend.palette,
            **{code: c.colour for code, c in legend.categories.items()},
        }
        colours = tuple(given.get(code) for code in codes)
        return replace(target, colours=colours) if any(colours) else target

    @property
    def class_names(self) -> list[str]:
        return [str(value) for value in self.classes]

    @property
    def labels_of_codes(self) -> dict[str, str]:
        """The target map's own name for each class that it called something else."""
        named = zip(self.class_names, self.labels, strict=False)
        return {name: label for name, label in named if label != name}

    @property
    def presence(self) -> int:
        """Of two classes, the position of the one that stands for presence."""
        return find_presence(self.labels or self.class_names)

    def name_class(self, value: Label) -> Label:
        """Give the name that the target map had for a class, or else the class itself."""
        return dict(zip(self.classes, self.labels, strict=False)).get(value, value)

    def position_of(self, name: str) -> int:
        """Find the position of a class that a user names, by its value or its category name."""
        known = {each: i for spelling in (self.labels, self.class_names) for i, each in enumerate(spelling)}
        return known[names.find(name, known, "class")]

    def assign_map_codes(self) -> tuple[NDArray[Any], int | None]:
        """Give each class's code in a map, and a spare code. Text without codes is numbered from 0."""
        is_text = all(isinstance(value, str) for value in self.classes)
        codes = np.array(self.codes or range(len(self.classes))) if is_text else np.array(self.classes) * 1
        if codes.dtype.kind not in "iu":
            return codes.astype(np.float64), None
        dtype, spare = choose_narrowest_type(codes)
        return (codes, None) if spare is None else (codes.astype(dtype), spare)

    def categories(self) -> dict[int, Category]:
        codes = self.assign_map_codes()[0]
        legend = zip_longest(codes.tolist(), self.labels or self.class_names, self.colours)
        return (
            {}
            if codes.dtype.kind == "f"
            else {code: Category(str(name), colour) for code, name, colour in sorted(legend)}
        )


def decide_has_classes(
    name: str, task: Task, distinct: NDArray[Any], counts: NDArray[np.int64], is_named: bool
) -> bool:
    """Settle the task from the target's distinct values, of which `MOST_CLASSES` + 1 are enough.

    `is_named` says that the values are text, or have category names.
    """
    if task == "auto" and not is_named:
        are_whole = bool((distinct == np.round(distinct)).all())
        chosen = are_whole and len(distinct) <= _MOST_AUTOMATIC_CLASSES
        if chosen and len(distinct) > 1 and 2 * np.count_nonzero(counts <= 2) > len(counts):
            raise ToolboxError(
                f'"{name}" has {len(distinct)} distinct whole numbers, most of them in only one or '
                "two records, so they may be counts. Set task to values or classes.",
                about="task",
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
    feedback.note(f'Task: {what} of "{name}", {how}.')
    return chosen


def refuse_amounts(name: str, values: NDArray[Any], predictors: NDArray[Any]) -> None:
    """As classes, a count would be predicted by its commonest value, and its total would be too low."""
    if look_like_amounts(values, predictors):
        raise ToolboxError(
            f'"{name}" holds whole numbers from {values.min():g} to {values.max():g} that look like counts '
            "or other amounts, but could be codes. Set task to values or classes.",
            about="task",
        )


def refuse_one_class(target: Target, was_sampled: bool) -> None:
    if len(target.classes) == 1:
        remedy = "Draw a larger sample, or set stratify." if was_sampled else "Add records of another."
        raise ToolboxError(
            f'the target "{target.name}" has only one class ({names.format_list(target.classes)}) in the '
            f"records used, and a model needs at least two. {remedy}"
        )
