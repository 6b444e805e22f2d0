"""Gives the layers of a file that the toolbox wrote their own names, order and support again.

Other programs may have changed the file since, so layers are matched by their variable and their time.
"""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from toolbox.errors import ToolboxError
from toolbox.io.raster.cf.layout import CONTENTS, NAMING_FACTS, REPORT
from toolbox.io.raster.companions import PREDICTED, WITHOUT_IT, as_support_layer, parse_report
from toolbox.values import Map, Support
from toolbox.values.raster.description import Description
from toolbox.values.raster.times import moment_of

Entries = dict[str | None, tuple[int, dict[str, Any]]]
"""By the time of each layer of a variable: its position in the stack, and the facts that name it."""


class Saved:
    """What one data set says of its layers. One from elsewhere says nothing, so they stay as they are."""

    def __init__(self, dataset: Any, open_states: Callable[[str], list[Map]]) -> None:
        self._dataset, self._open_states = dataset, open_states
        self._contents = _parse_contents(dataset.attrs.get(CONTENTS, "[]"))
        self._support_names = {
            name: str(variable.attrs[PREDICTED])
            for name, variable in dataset.variables.items()
            if PREDICTED in variable.attrs
        }
        self._supports: dict[str, dict[frozenset[Any], Support]] = {}

    def is_support(self, variable: Any) -> bool:
        return variable in self._support_names.values()

    def name_variable(self, variable: Any) -> str:
        """Give the name that a variable had before it was saved, as its time steps know it."""
        own = (facts["variable"] for _, facts in self._contents.get(variable, {}).values())
        return str(next(own, None) or variable)

    def restore(self, variable: Any, layers: Sequence[Map], with_support: bool) -> list[tuple[float, Map]]:
        """Restore the layers of a variable, and give each with its position in the stack that was saved."""
        entries = self._contents.get(variable, {})
        times = [_find_time(layer) if entries else None for layer in layers]
        if len(set(times)) < len(times):  # The variable has gained a dimension, which names its layers.
            entries = {}
        restored = []
        for layer, time in zip(layers, times, strict=True):
            position, facts = entries.get(time, (math.inf, {}))
            layer = replace(layer, **facts) if facts else layer
            if with_support and variable in self._support_names:
                layer = layer.with_support(self._find_support(self._support_names[variable], layer))
            restored.append((position, layer))
        return restored

    def _find_support(self, name: str, layer: Map) -> Support:
        if name not in self._supports:
            rules, is_masking = parse_report(self._dataset.attrs.get(REPORT), f'the attribute "{REPORT}"')
            self._supports[name] = {
                _locate(states): Support(as_support_layer(states, f'"{name}"'), rules, is_masking)
                for states in self._open_states(name)
            }
        shared = self._dataset.variables[name].dims if self._supports[name] else ()
        if support := self._supports[name].get(frozenset(at for at in _locate(layer) if at[0] in shared)):
            return support
        raise ToolboxError(
            f'it is a prediction, but its support "{name}" is missing. Restore that, {WITHOUT_IT}'
        )


def _parse_contents(text: Any) -> dict[str, Entries]:
    found: dict[str, Entries] = {}
    try:
        for position, entry in enumerate(json.loads(text)):
            facts = {fact: str(entry[fact]) if fact in entry else None for fact in NAMING_FACTS}
            time = _find_time(replace(Description(), **facts))  # type: ignore[arg-type]
            found.setdefault(entry["in"], {})[time] = position, facts | {"name": str(entry["name"])}
    except (ValueError, TypeError, KeyError, ToolboxError):
        raise ToolboxError(f'the attribute "{CONTENTS}" is damaged. Remove it, or save again.') from None
    return found


def _find_time(layer: Description) -> str | None:
    return moment_of(layer).isoformat() if layer.time else None


def _locate(layer: Any) -> frozenset[tuple[Any, int]]:
    """Give the position of a variable's layer along each dimension that is not one of space."""
    return frozenset(zip(layer.operation.dimensions, layer.output, strict=False))
