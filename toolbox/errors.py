"""What the toolbox raises. A message says where, what was found, and what to do."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from toolbox.base.open_files import explain_lack_of_files, is_out_of_files

# The login of a URL, or its query. GDAL often quotes only the part after the last slash.
_SECRETS = re.compile(r"(?<=:[/\\])([/\\]?)[^/\\\s]*:[^/\\\s]*@|(?<=\S)\?[\w%.&-]+=[^\s\"']*(?<![:,.)])")


def without_secrets(text: str) -> str:
    """A signed URL holds its key in the query."""
    return _SECRETS.sub(r"\1", text)


class ToolboxError(Exception):
    """A mistake in what the user gave."""

    def __init__(self, *args: object, about: str = "") -> None:
        super().__init__(*args)
        self.about = about
        """The option or setting that would settle it, for an interface that has its own field for that."""

    def __str__(self) -> str:
        return without_secrets(super().__str__())


class GraphError(ToolboxError):
    """Everything that is wrong with a graph file, a line each."""

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = tuple(map(without_secrets, problems))


class ToolboxWarning(UserWarning):
    """The work went on, but the user should know this before trusting the result."""


@contextmanager
def locate_errors(place: str) -> Iterator[None]:
    """Puts `place` before the message of a mistake found inside."""
    try:
        yield
    except (ToolboxError, OSError) as error:
        # A reader takes a file that it cannot open for damaged. It is not, if too many others are open.
        if is_out_of_files(error) and explain_lack_of_files() not in str(error):
            raise ToolboxError(": ".join(filter(None, [place, explain_lack_of_files()]))) from None
        if isinstance(error, ToolboxError) and place and not str(error).startswith(place):
            error.args = (f"{place}: {error}",)
        raise


@contextmanager
def blame_part(part: str) -> Iterator[None]:
    """Records on an error that it arose in the work of this part of a graph, given by its name or key."""
    try:
        yield
    except Exception as error:
        vars(error).setdefault("suspects", []).append(part)
        raise


def list_suspects(error: BaseException) -> list[str]:
    """The innermost comes first, also where one error was turned into another."""
    earlier = list_suspects(error.__context__) if error.__context__ else []
    return [*earlier, *vars(error).get("suspects", [])]
