"""What all values share, and values that are computed only when someone asks."""

import time
from collections.abc import Callable, Mapping
from threading import Lock
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

import numpy as np
from pydantic_core import core_schema

from toolbox.base import feedback, names
from toolbox.base.provenance import HasOrigins

T = TypeVar("T")
Cells = np.ma.MaskedArray[Any, Any]


class Value(HasOrigins):
    """A type that a port can carry."""

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        # The port's kind converts and checks the value. In a graph check it is a stand-in.
        return core_schema.any_schema()


if TYPE_CHECKING:
    from pandas import DataFrame as Table
else:

    class Table(Value):
        """Stands for `pandas.DataFrame` in a tool's declaration, as pandas is slow to import."""


__all__ = ["Cells", "Deferred", "Folder", "Prepared", "Table", "Value", "is_ready", "later", "resolve"]


class Deferred(HasOrigins, Generic[T]):
    """A value that is computed once, on first use, from any thread."""

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute = compute
        self._run = feedback.bind_context()
        self._lock = Lock()
        self._result: list[T] = []
        self.seconds = 0.0

    @classmethod
    def of(cls, value: T) -> "Deferred[T]":
        ready = cls(lambda: value)
        ready.get()
        return ready

    def __reduce__(self) -> tuple[Any, ...]:
        # The state is pickled separately, because it may refer back to this value.
        state = {**vars(self), "_compute": None if self._result else self._compute}
        return object.__new__, (type(self),), {k: v for k, v in state.items() if k not in ("_run", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _run=feedback.bind_context(), _lock=Lock())

    @property
    def is_ready(self) -> bool:
        return bool(self._result)

    def get(self) -> T:
        return self._once(self._compute)

    def _once(self, compute: Callable[[], T]) -> T:
        with self._lock:
            if not self._result:
                started = time.perf_counter()
                self._result.append(self._run(compute))
                self.seconds = time.perf_counter() - started
        return self._result[0]


class Prepared(Deferred[T]):
    """A value that every block needs.

    It is computed before it is sent to a cluster, so that it is computed and reported only once.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        # While the lock is held, it is this value's own computation that is being sent.
        if not self._lock.locked():
            self.get()
        return super().__reduce__()


def later(compute: Callable[[], T] | Deferred[T]) -> T:
    """Make an output that costs nothing until it is used. Callers only ever see the value."""
    return cast(T, compute if isinstance(compute, Deferred) else Deferred(compute))


def drop_none(*values: T | None) -> list[T]:
    """List the values that are not None. A map is neither true nor false, so `filter` cannot do this."""
    return [value for value in values if value is not None]


def is_ready(value: Any) -> bool:
    return not isinstance(value, Deferred) or value.is_ready


def resolve(value: Any) -> Any:
    return value.get() if isinstance(value, Deferred) else value


class Folder(Value):
    """Files that are saved together, by name: maps, tables, text or bytes. All but maps may be deferred."""

    def __init__(self, files: Mapping[str, Any]) -> None:
        self.files = files

    def __getitem__(self, name: str) -> Any:
        return resolve(self.files[names.find(name, self.files, "file")])

    def __repr__(self) -> str:
        return f"Folder of {', '.join(self.files)}"
