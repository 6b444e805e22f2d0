"""A module for each format of tables, each with a row in `io/formats.py`.

They import pandas only inside the methods that need it, as checking a graph loads them too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from toolbox.io.formats import Handler, find_reader
from toolbox.values.base import Table


class Reading(NamedTuple):
    """The options of `read_table` that say how to read the file itself."""

    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    text: Sequence[str] = ()


@dataclass(frozen=True)
class CellLimits:
    """What the cells of a format can hold. Other values are saved as text, or are refused."""

    name: str = "this format"
    """What messages call it."""
    has_all_types: bool = False
    """Whether it holds durations, intervals, lists, mappings and float32 as they are."""
    whole_below: int | None = None
    has_infinity: bool = True
    refused_characters: str | None = None
    """A regular expression."""
    longest_text: int | None = None
    counts_milliseconds: bool = False
    first_year: int | None = None
    time_zones: Literal["any", "utc", "none"] = "any"


class TableHandler(Handler):
    has_sheets = False
    """Whether one file can hold several tables."""
    has_quick_columns = False
    """Whether the check of a graph asks for its columns."""
    limits = CellLimits()
    shapes: Literal["none", "one", "many"] = "none"
    """How many columns of shapes it holds. Further ones are saved as coordinates or WKT."""

    def read(self, path: Path, reading: Reading) -> tuple[Table, str | None]:
        """Read the table, and the description that the file itself holds."""
        raise NotImplementedError

    def list_sheets(self, path: Path) -> list[str]:
        return []

    def list_columns(self, path: Path, reading: Reading) -> list[str]:
        """List the columns of attributes and of plain coordinates, without reading the records."""
        raise NotImplementedError

    def read_first_cells(self, path: Path, reading: Reading) -> dict[str, list[str]]:
        """Give some cells of each listed column as text, from which a check tells the columns of dates."""
        return {name: [] for name in self.list_columns(path, reading)}

    def prepare(self, table: Table) -> Table:
        """Refuse or change a table that the format cannot hold as a whole."""
        return table

    def write(self, table: Table, path: Path, description: str | None) -> None:
        """Write a table that is within `limits` and `shapes`. Text must never become a formula."""
        raise NotImplementedError


def find_table_reader(path: Path) -> TableHandler:
    return find_reader("table", path)
