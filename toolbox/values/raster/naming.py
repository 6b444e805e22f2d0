"""The names that layers get when several maps, stacks or files are put together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from toolbox.base import names
from toolbox.values.raster.maps import Map, Stack


def join_names(parts: Any) -> tuple[str, ...] | None:
    """List the layer names of `Layers`, or of their outlines. Return None unless all names are known.

    Names that clash in a list count as unknown, because the layers may be time steps that will be renamed.
    """
    found = _list_given_names(parts)
    return None if found and not isinstance(parts, Mapping) and names.find_repeated(found) else found


def _list_given_names(parts: Any) -> tuple[str, ...] | None:
    keyed = list(parts.items() if isinstance(parts, Mapping) else ((None, part) for part in parts))
    if not all(part.names for _, part in keyed):
        return None
    return tuple(
        name if key is None else str(key) if len(part.names) == 1 else f"{key}_{name}"
        for key, part in keyed
        for name in part.names
    )


def name_layers(parts: Sequence[Stack] | Mapping[str, Stack]) -> list[Map]:
    if isinstance(parts, Mapping):
        return [layer for key, part in parts.items() for layer in name_by_key(str(key), part.layers)]
    layers = [layer for part in parts for layer in part.layers]
    return name_steps(layers) if join_names(parts) is None else layers


def name_by_key(key: str, layers: Sequence[Map]) -> list[Map]:
    """A key names a single layer, and goes before each name of several. It does the same to variables."""
    if len(layers) == 1:
        return [layer if layer.name == key else replace(layer, name=key) for layer in layers]
    is_one = len({layer.variable for layer in layers}) == 1
    return [
        replace(
            layer,
            name=f"{key}_{layer.name}",
            variable=layer.variable and layer.time and (key if is_one else f"{key}_{layer.variable}"),
        )
        for layer in layers
    ]


def name_steps(layers: list[Map]) -> list[Map]:
    """Name time steps from several files like those of one file: by date, and by variable if needed."""
    variables = Counter(layer.variable for layer in layers if layer.variable)
    times = {(layer.variable, layer.time, layer.time_of_day) for layer in layers if layer.time}
    within_days = {variable for (variable, _), n in Counter(time[:2] for time in times).items() if n > 1}

    def with_name(layer: Map) -> Map:
        if not (layer.variable and layer.time):
            return layer
        if layer.variable in within_days and "T" not in layer.time:
            time = f"{layer.time}T{layer.time_of_day or '00:00'}"
            layer = replace(layer, name=layer.name.replace(layer.time, time), time=time, time_of_day=None)
        assert layer.time
        name = layer.time if layer.name == layer.variable and variables[layer.variable] > 1 else layer.name
        if len(variables) > 1 and name.startswith(layer.time):
            name = f"{layer.variable}_{name}"
        return layer if name == layer.name else replace(layer, name=name)

    return [with_name(layer) for layer in layers]
