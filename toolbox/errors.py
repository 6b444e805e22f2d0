"""What the toolbox raises. A message says where, what was found, and what to do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class ToolboxError(Exception):
    """A mistake in what the user gave."""


class GraphError(ToolboxError):
    """Everything that is wrong with a graph file, a line each."""

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = tuple(problems)


class ToolboxWarning(UserWarning):
    """The work went on, but the user should know this before trusting the result."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Puts `place` before the message of a mistake found inside."""
    try:
        yield
    except ToolboxError as error:
        if place and not str(error).startswith(place):
            error.args = (f"{place}: {error}",)
        raise
