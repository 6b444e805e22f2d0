"""Gives a cache key to each operation that a node has made."""

from collections.abc import Iterable, Iterator
from typing import Any

from toolbox.cache import compute_digest
from toolbox.values import Folder, Map, Stack
from toolbox.values.blocks.labels import Label, Labels


def label_operations(outputs: Iterable[Any], node: str, known: Labels, is_cached: bool) -> Labels:
    """Label the operations that are not `known` yet. Each is keyed by its way from the node's outputs."""
    labels: dict[bytes, Label] = {}
    waiting = [(map.operation, compute_digest(node, i)) for i, map in enumerate(_find_maps(outputs))]
    while waiting:
        operation, key = waiting.pop()
        if operation.identity not in known and operation.identity not in labels:
            labels[operation.identity] = Label(node, key if is_cached else "")
            waiting += [(map.operation, compute_digest(key, i)) for i, map in enumerate(operation.parents)]
    return labels


def _find_maps(values: Iterable[Any]) -> Iterator[Map]:
    for value in values:
        if isinstance(value, Folder):
            yield from _find_maps(value.files.values())
        elif isinstance(value, Map | Stack):
            yield from value.layers
            yield from value.support.states.layers if value.support else ()
