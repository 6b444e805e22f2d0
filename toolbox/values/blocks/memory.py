"""What a block has computed, and how it follows a chain of maps that is longer than Python's stack."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from toolbox.base import feedback

T = TypeVar("T")

SHORT, LONG = 8, 64
"""Lengths of chains. A short chain is followed by plain calls, and a long one forgets its early steps."""
_MOST_NESTED = 16
_MOST_PASSING = 64
_MOST_REPEATS = 4


class _TooDeep(BaseException):
    """Unwinds the stack, so that a result is computed from the top. The steps that need it start again."""


class BlockMemory:
    """The results that a block shares with the other windows that it reads. Only one thread uses it."""

    def __init__(self, earlier: "BlockMemory | None" = None) -> None:
        """`earlier` is the memory of the time step before."""
        self.kept: dict[Hashable, Any] = {}
        self.latest_step: tuple[Any, Any] | None = None
        """The time step that was computed last, and the block that did it."""
        self._carried: dict[Hashable, Any] = {}
        self._inherited: dict[Hashable, Any] = (earlier._carried or earlier._inherited) if earlier else {}
        self.is_in_long_chain = False
        self._passing: dict[Hashable, Any] = {}
        """The steps of a long chain, with the most lately used last."""
        self._forgotten: Counter[Hashable] = Counter()
        self._nested = 0

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key in self.kept:
            return self.kept[key]
        value: T = self._passing.pop(key) if key in self._passing else make()
        self._remember(key, value)
        return value

    def carry(self, key: Hashable, make: Callable[[], T]) -> T:
        """Compute once what serves several time steps. It is kept until a step does without it."""
        if key not in self._carried:
            self._carried[key] = self._inherited.pop(key) if key in self._inherited else make()
        value: T = self._carried[key]
        return value

    def follow(self, key: Hashable, make: Callable[[], T], length: int) -> T:
        """Compute a result once, at the end of a chain of `length` steps."""
        if length <= SHORT or key in self.kept or key in self._passing:
            return self.once(key, make)
        if not self._nested:
            return self._follow_from_top(key, make, length)
        if self._nested >= _MOST_NESTED:
            raise _TooDeep(key, make)
        return self._nest(key, make)

    def _nest(self, key: Hashable, make: Callable[[], T]) -> T:
        self._nested += 1
        try:
            return self.once(key, make)
        finally:
            self._nested -= 1

    def _follow_from_top(self, key: Hashable, make: Callable[[], T], length: int) -> T:
        """Compute a chain without deep recursion. Each waiting result lists those that are kept for it."""
        waiting: list[tuple[Hashable, Callable[[], Any], list[Hashable]]] = [(key, make, [])]
        self.is_in_long_chain = length > LONG
        try:
            while waiting:
                feedback.check_cancelled()
                step, compute, held = waiting[-1]
                try:
                    value = self._nest(step, compute)
                except _TooDeep as deeper:
                    waiting[-1][2].append(deeper.args[0])
                    waiting.append((deeper.args[0], deeper.args[1], []))
                    continue
                waiting.pop()
                for done in held:
                    self._remember(done, self.kept.pop(done))
                self._passing.pop(step, None)
                self.kept[step] = value
        finally:
            self.is_in_long_chain = False
        return self.kept[key]

    def _remember(self, key: Hashable, value: Any) -> None:
        """Keep a result. In a long chain only the latest stay, and those that were needed many times."""
        if not self.is_in_long_chain or self._forgotten[key] >= _MOST_REPEATS:
            self.kept[key] = value
            return
        self._passing[key] = value
        if len(self._passing) > _MOST_PASSING:
            del self._passing[oldest := next(iter(self._passing))]
            self._forgotten[oldest] += 1
