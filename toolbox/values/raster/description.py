"""What is known about a layer besides its cells. Readers fill it, tools pass it on, and saving keeps it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import combinations
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.values.exact import keep_exact
from toolbox.values.raster.units import are_same_units

Holds = Literal["values", "classes", "truth"]
"""Measurements; codes of classes; or the 1 and 0 of a condition, whose mean is a share."""

Colour = Annotated[str, Field(pattern="^#[0-9A-Fa-f]{6}$")]

TAG = "toolbox_layer"
"""The name under which a file's or an array's metadata keeps a description."""

_TIME_FACTS = "time", "time_of_day", "time_bounds", "calendar"


class Category(NamedTuple):
    name: str
    colour: Colour | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Description:
    holds: Holds | None = None
    """What the cells hold, or None if that is not known."""
    categories: Mapping[int, Category] = field(default_factory=dict)
    """The codes that have a name."""
    palette: Mapping[int, Colour] = field(default_factory=dict)
    """The colours of codes that have no name."""
    units: str | None = None
    scaled_from: Mapping[str, float | None] = field(default_factory=dict)
    """If a formula left the units unknown, the units of its layers. Each has its factor, or None if that
    varies."""
    cutoff: float | None = None
    """For predicted classes: the score from which a cell was given the class of presence."""
    time: str | None = None
    """An ISO date, perhaps with the time of day. It is text, as a model's calendar may have a 30 February.
    The module `times` turns it into a moment."""
    time_of_day: str | None = None
    """Such as 12:00, where `time` is only the day, because no other step of the variable falls on it."""
    time_bounds: tuple[str, str] | None = None
    """The start of the period that the values stand for, and the first moment after it."""
    calendar: str | None = None
    """CF's name of the calendar, such as 360_day or noleap. None is the usual one."""
    variable: str | None = None
    """For a time step: the variable that it belongs to."""
    level: str | None = None
    """For a time step of a variable with further dimensions: where it lies along them, such as a depth."""

    @property
    def is_categorical(self) -> bool:
        return self.holds == "classes" or bool(self.categories)

    def facts(self) -> dict[str, Any]:
        """Return the facts that are known, as keywords for another layer."""
        return {fact.name: value for fact in fields(Description) if (value := getattr(self, fact.name))}

    def time_facts(self) -> dict[str, Any]:
        """Return when the layer holds, as keywords for another layer."""
        return {name: getattr(self, name) for name in _TIME_FACTS}

    def step_facts(self) -> dict[str, Any]:
        """Return when the layer holds and what it is a step of, as keywords for another layer."""
        return self.time_facts() | {"variable": self.variable, "level": self.level}

    @cached_property
    def _codes_by_name(self) -> dict[str, list[float]]:
        codes: dict[str, list[float]] = {}
        for code, category in self.categories.items():
            codes.setdefault(category.name, []).append(code)
        return codes

    def codes_of(self, given: str) -> list[float]:
        """Return the code that the text spells, or the codes of all classes that have this name."""
        codes = self._codes_by_name
        if given not in codes and given.lstrip("-").isdecimal():
            keep_exact(int(given), "the list of classes")
        try:
            return codes[given] if given in codes else [float(given)]
        except ValueError:
            return codes[names.find(given, codes, "category")]

    def code_of(self, given: str) -> float:
        """Return the code of the one class that has this name or number."""
        if len(codes := self.codes_of(given)) > 1:
            raise ToolboxError(
                f'"{given}" names the codes {names.format_list(map(str, codes))}. Give one of them.'
            )
        return codes[0]

    def class_name(self, code: float) -> str:
        if code in self.categories:
            return self.categories[int(code)].name
        return str(int(code)) if code % 1 == 0 else f"{code:.15g}"


def as_tag(description: Description) -> str:
    return json.dumps(description.facts())


def from_tag(text: str | None) -> dict[str, Any]:
    if not text:
        return {}
    try:
        return TypeAdapter(Description).validate_json(text).facts()
    except ValidationError:
        raise ToolboxError(
            f'its metadata item "{TAG}" is damaged. Remove it, or save the map again.'
        ) from None


def check_comparable(layers: Sequence[Description]) -> None:
    """Refuse layers whose legends disagree.

    Codes can be compared only if each stands for the same class in all layers.
    """
    legends = [
        {code: c.name for code, c in layer.categories.items() if c.name != str(code)} for layer in layers
    ]
    distinct = {tuple(legend.items()): legend for legend in legends if legend}
    for first, second in combinations(distinct.values(), 2):
        by_name: dict[str, list[int]] = {}
        for code, name in second.items():
            by_name.setdefault(names.simplify_name(name), []).append(code)
        for code, name in first.items():
            elsewhere = by_name.get(names.simplify_name(name), [])
            if code not in elsewhere and (elsewhere or code in second):
                there = f"is code {elsewhere[0]}" if elsewhere else f'that code is "{second[code]}"'
                raise ToolboxError(
                    f'the layers have different legends: "{name}" is code {code} in one, and {there} in '
                    "another. Give them the same codes with raster.reclassify."
                )


def find_common_facts(layers: Sequence[Description]) -> dict[str, Any]:
    """Find the facts of a map that takes its numbers from all these layers.

    It is an error if the layers contradict each other about what a number means.
    """
    facts = {name: value for layer in reversed(layers) for name, value in layer.facts().items()}
    check_comparable(layers)
    categories: dict[int, Category] = {}
    palette: dict[int, str] = {}
    for layer in layers:
        if layer.units and not are_same_units(layer.units, facts["units"]):
            raise ToolboxError(
                f"one layer is in {facts['units']} and another in {layer.units}. Convert one with "
                "raster.calc, or correct it with the reader option units."
            )
        categories |= {
            code: c
            for code, c in layer.categories.items()
            if code not in categories or categories[code].name == str(code)
        }
        palette = {**layer.palette, **palette}
    if any(layer.is_categorical for layer in layers):
        if any(layer.holds == "values" for layer in layers):
            raise ToolboxError(
                "one layer holds classes and another measurements. Correct one with the reader option "
                "categorical."
            )
        facts |= {"holds": "classes", "categories": categories, "palette": palette}
    elif any(layer.holds == "values" for layer in layers):
        facts["holds"] = "values"
    elif any(layer.holds is None for layer in layers):
        facts.pop("holds", None)
    if len({layer.cutoff for layer in layers}) > 1:
        facts["cutoff"] = None
    if any(layer.step_facts() != layers[0].step_facts() for layer in layers):
        facts |= Description().step_facts()
    return facts


def find_shared_time(layers: Sequence[Description]) -> dict[str, Any]:
    """Find the time of a map that is computed from these layers: theirs, if all that have one agree."""
    times = [layer.time_facts() for layer in layers if layer.time]
    return times[0] if times and all(time == times[0] for time in times) else {}
