"""Walks along chains of operations without recursion, so that they may be of any length."""

import io
from collections.abc import Callable, Hashable, Iterable
from operator import itemgetter
from typing import Any, TypeVar

T = TypeVar("T", bound=Hashable)


def sort_upstream_first(last: T, before: Callable[[T], Iterable[T]]) -> list[T]:
    """List all steps that lead to `last`, each after those that `before` gives for it, and then `last`."""
    order, seen, path = [], {last}, [(last, iter(before(last)))]
    while path:
        if (step := next((step for step in path[-1][1] if step not in seen), None)) is None:
            order.append(path.pop()[0])
        else:
            seen.add(step)
            path.append((step, iter(before(step))))
    return order


def pickle_chains(work: Any, step_type: type[Any], before: Callable[[T], Iterable[T]]) -> bytes:
    """Pickle each chain from its start, because pickle recurses into whatever it has not seen."""
    import cloudpickle

    shown: set[T] = set()

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if not isinstance(value, step_type) or value in shown:
                return super().reducer_override(value)
            chain = sort_upstream_first(value, lambda step: (p for p in before(step) if p not in shown))
            shown.update(chain)
            return itemgetter(-1), (chain,)

    Pickler(file := io.BytesIO()).dump(work)
    return file.getvalue()
