"""Traces a value to its files. Each step of a chain refers to the one before, and lists only its own."""

from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from toolbox.base.provenance import Origin, list_files, marks_of
from toolbox.values.blocks.chains import sort_upstream_first
from toolbox.values.blocks.operations import Operation, parents_of
from toolbox.values.raster.maps import Map, Raster

_traced: WeakKeyDictionary[Operation, list[Origin]] = WeakKeyDictionary()


def files_behind(value: Any) -> frozenset[Path]:
    """The files that a value, or a list or mapping of values, was made from."""
    return list_files(origins_of(value))


def origins_of(value: Any) -> list[Origin]:
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return [origin for item in items for origin in origins_of(item)]
    if not isinstance(value, Raster):
        return marks_of(value)
    maps = [*value.layers, *(value.support.states.layers if value.support else ())]
    return [*marks_of(value), *(origin for map in maps for origin in _trace(map))]


def _trace(map: Map) -> list[Origin]:
    if map.operation not in _traced:
        for step in sort_upstream_first(
            map.operation, lambda step: (p for p in parents_of(step) if p not in _traced)
        ):
            earlier = [*marks_of(step), *(origin for parent in step.parents for origin in _trace(parent))]
            _traced[step] = [Origin(step.files, earlier)] if step.files or earlier else []
    return [*marks_of(map), *_traced[map.operation]]
