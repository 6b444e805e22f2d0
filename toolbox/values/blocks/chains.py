"""Walks along chains of operations without recursion, so that they may be of any length."""

import io
from collections.abc import Callable, Hashable, Iterable
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from toolbox.values.blocks.operations import Operation

T = TypeVar("T", bound=Hashable)


def sort_upstream_first(last: T, before: Callable[[T], Iterable[T]]) -> list[T]:
    """All that `before` leads to, each after those that it gives for it. The list ends with `last`."""
    order, seen, path = [], {last}, [(last, iter(before(last)))]
    while path:
        if (step := next((step for step in path[-1][1] if step not in seen), None)) is None:
            order.append(path.pop()[0])
        else:
            seen.add(step)
            path.append((step, iter(before(step))))
    return order


def parents_of(operation: "Operation") -> list["Operation"]:
    return [map.operation for map in operation.parents]


def pickle_chains(work: Any, step_type: Any) -> bytes:
    """Pickle recurses into what it has not seen, so it is shown each chain from its start."""
    import cloudpickle

    shown: set[Operation] = set()

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if not isinstance(value, step_type) or value in shown:
                return super().reducer_override(value)
            chain = sort_upstream_first(value, lambda step: (p for p in parents_of(step) if p not in shown))
            shown.update(chain)
            return itemgetter(-1), (chain,)

    Pickler(file := io.BytesIO()).dump(work)
    return file.getvalue()
