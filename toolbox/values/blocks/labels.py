"""What a graph's run tells the blocks about each operation, so that it need not change them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Label(NamedTuple):
    node: str = ""
    """The key of the node that made the operation. Its time and its errors are put down to that node."""
    key: str = ""
    """The key under which its cells may be cached, if there is one."""


Labels = Mapping[bytes, Label]
"""The label of each operation, by its `identity`."""

_current: ContextVar[Labels | None] = ContextVar("labels", default=None)


def get_labels() -> Labels:
    return _current.get() or {}


@contextmanager
def use_labels(labels: Labels) -> Iterator[None]:
    token = _current.set(labels)
    try:
        yield
    finally:
        _current.reset(token)
