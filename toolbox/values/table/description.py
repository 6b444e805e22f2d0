"""What is known about a table besides its rows. Tools pass it on, and every format that we write keeps it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from toolbox.values.base import Table
from toolbox.values.raster.description import Category, Colour, Holds

KEY = "toolbox.description"
"""The key of the description in a table's attrs. It is JSON text, as pandas copies attrs at every step."""

Role = Literal["predictor", "target", "carried", "result", "x", "y", "id", "group", "fold", "weight", "time"]
"""A predictor was read from a layer. A carried column came with the points, so no map has it. A result was
made by a tool."""

Kind = Literal["unknown", "representative", "rebalanced", "paired", "background"]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@dataclass(frozen=True)
class Column:
    role: Role | None = None
    holds: Holds | None = None
    units: str | None = None
    categories: Mapping[int, Category] = field(default_factory=dict)
    """The categories of the map that the column was read from. The column holds their names."""
    palette: Mapping[int, Colour] = field(default_factory=dict)
    is_text: bool = False
    """Whether a reader must take it for text, although most of its cells may look like numbers or dates."""

    @property
    def may_hold_dates(self) -> bool:
        """Whether text in it that looks like dates is taken for dates."""
        return not self.is_text and self.holds != "classes"

    @property
    def may_predict(self) -> bool:
        return self.role in (None, "predictor")


@dataclass(frozen=True)
class Draw:
    """How the records were drawn."""

    kind: Kind
    column: str
    counts: tuple[int, ...]
    """The counts of the empty cells and of each class in that column. They show whether records were dropped
    or added."""
    shares: Mapping[str, Amount] = field(default_factory=dict)
    """The area of each class where they were drawn."""
    area: Amount | None = None
    """The whole area that the records were drawn from, in square metres, or in cells without a CRS."""


@dataclass(frozen=True)
class TableDescription:
    columns: Mapping[str, Column] = field(default_factory=dict)
    draw: Draw | None = None
    crs: str | None = None
    """The CRS of the columns with the roles x and y."""
    order: tuple[str, ...] = ()
    """The names of all columns when the description was made. They serve to recognise renamed columns."""

    def __getitem__(self, name: str) -> Column:
        return self.columns.get(name, Column())

    def list_columns_with_role(self, role: Role) -> list[str]:
        return [name for name, column in self.columns.items() if column.role == role]

    def with_columns(self, columns: Mapping[str, Column]) -> "TableDescription":
        return replace(self, columns={**self.columns, **columns})

    def with_role(self, role: Role, names: Iterable[str]) -> "TableDescription":
        """Give this role to those of the named columns that have no role yet."""
        return self.with_columns({name: replace(self[name], role=self[name].role or role) for name in names})

    def rename(self, new: Mapping[str, str]) -> "TableDescription":
        draw = self.draw and replace(self.draw, column=new.get(self.draw.column, self.draw.column))
        return replace(self, columns={new.get(name, name): c for name, c in self.columns.items()}, draw=draw)

    def fit_to(self, names: Iterable[str]) -> "TableDescription":
        """Adapt the description to a table that now has these columns."""
        names, found = tuple(names), self
        if len(names) == len(self.order) < 2 * len(set(names) & set(self.order)):
            found = self.rename(self._follow_renames(names))
        return replace(
            found, columns={name: c for name, c in found.columns.items() if name in names}, order=names
        )

    def _follow_renames(self, names: tuple[str, ...]) -> dict[str, str]:
        """Match renamed columns by their position.

        A new name at the end may be a new column, so it never becomes a known predictor.
        """
        pairs = list(enumerate(zip(self.order, names, strict=True)))
        changed = [(at, old, new) for at, (old, new) in pairs if old != new]
        if any(old in names or new in self.order for _, old, new in changed):
            return {}
        last_kept = max(at for at, (old, new) in pairs if old == new)
        return {old: new for at, old, new in changed if at < last_kept or not self[old].may_predict}


def description_of(table: Table) -> TableDescription:
    text = table.attrs.get(KEY)
    return parse_description(text).fit_to(table.columns) if text else TableDescription()


def describe_table(table: Table, description: TableDescription) -> Table:
    """Store a description in the table's attrs. This changes the table, so use it only on your own."""
    description = replace(description, order=()).fit_to(table.columns)
    table.attrs = {key: value for key, value in table.attrs.items() if key != KEY}
    if description.columns or description.draw:
        table.attrs[KEY] = _make_adapter().dump_json(description, exclude_defaults=True).decode()
    return table


@lru_cache(maxsize=32)
def parse_description(text: str) -> TableDescription:
    """Parse a description. Raise a `ValueError` if the text is not one."""
    return _make_adapter().validate_json(text)


@cache
def _make_adapter() -> Any:
    return TypeAdapter(TableDescription)
