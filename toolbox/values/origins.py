"""Traces a value to the files that it was made from."""

from pathlib import Path
from typing import Any

from toolbox.base.provenance import Origin, get_origins, list_files
from toolbox.values.raster.maps import Raster


def files_behind(value: Any) -> frozenset[Path]:
    """Find the files that a value, or a list or mapping of values, was made from."""
    return list_files(trace_origins(value))


def trace_origins(value: Any) -> list[Origin]:
    """List what is noted on a value and, for a map or stack, on all that its cells and support come from."""
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return [origin for item in items for origin in trace_origins(item)]
    if not isinstance(value, Raster):
        return get_origins(value)
    maps = [*value.layers, *(value.support.states.layers if value.support else ())]
    own = [origin for each in [value, *maps] for origin in get_origins(each)]
    return [*own, *(origin for map in maps for origin in map.operation.trace_origins())]
