"""Keeps what was computed for a preview, so that new colours or a step back cost nothing."""

import weakref
from collections.abc import Callable, Hashable

from toolbox.values.blocks.latest import Array, Latest

_latest = Latest(128 * 2**20)
_owners: set[int] = set()


def recall(owner: object, name: Hashable, make: Callable[[], Array]) -> Array:
    """An array that follows from `owner`. It goes when its owner does, or when room is needed."""
    if id(owner) not in _owners:
        _owners.add(id(owner))
        weakref.finalize(owner, _forget, id(owner))
    return _latest.get((id(owner), name), make)


def _forget(owner: int) -> None:
    _owners.discard(owner)
    _latest.forget(lambda key: key[0] == owner)
