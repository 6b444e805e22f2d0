"""Where records came from, which is all that a scheme may look at."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from toolbox.array_types import Ints
from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.spatial.places import Places
from toolbox.values import Table
from toolbox.values.table.columns import Label, as_labels, as_numbers
from toolbox.values.table.description import TableDescription, description_of
from toolbox.values.table.geometry import NO_LOCATIONS


class Labels(NamedTuple):
    """A column's value for each record."""

    column: str
    positions: Ints
    """Among `labels`; -1 where the cell is empty."""
    labels: list[Label]


@dataclass(frozen=True, eq=False)
class Origin:
    rows: Ints
    """Of the records, in the table as it was passed."""
    total: int
    """The rows of that table."""
    places: Places | None
    table: Table | None = None
    """Not there for cells of maps, nor in a saved model."""
    target: str | None = None
    is_from_maps: bool = False
    tags: Mapping[str, Labels] = field(default_factory=dict)
    """The records' "id" and "site" where the user named them, and the "group" of their table. These are
    saved."""

    @classmethod
    def of(cls, table: Table, rows: Ints | None = None, target: str | None = None) -> "Origin":
        rows, described = np.arange(len(table)) if rows is None else rows, description_of(table)
        places = Places.of(table) or _find_places_in_columns(table, described)
        origin = cls(rows, len(table), places and places[rows], table.copy(deep=False), target)
        return origin.with_tags(group=next(iter(described.list_columns_with_role("group")), None))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, records: Ints) -> "Origin":
        tags = {role: tag._replace(positions=tag.positions[records]) for role, tag in self.tags.items()}
        return replace(self, rows=self.rows[records], places=self.places and self.places[records], tags=tags)

    def labels(self, column: str) -> Labels:
        if self.table is not None:
            name = names.find(column, self.table.columns, "column")
            positions, labels = as_labels(self.table[name].iloc[self.rows])
            return Labels(name, positions, labels)
        for tag in self.tags.values():
            if names.simplify_name(tag.column) == names.simplify_name(column):
                return tag
        raise ToolboxError(
            f'the column "{column}" is not known: cells of maps have no columns, and a saved model keeps '
            "only those that ml.fit was given as id and site. Name it there."
        )

    def with_tags(self, **columns: str | None) -> "Origin":
        return replace(self, tags={**self.tags, **{k: self.labels(c) for k, c in columns.items() if c}})

    def require_places(self) -> Places:
        """The places of the records, all of which must have one."""
        if self.places is None:
            raise ToolboxError(NO_LOCATIONS)
        x, y = self.places.xy
        if self.places.crs:
            from toolbox.spatial.ground import ground_of

            ground = ground_of(self.places.crs)
            if ground.crs.is_geographic:
                y = np.where(np.abs(y * ground.unit) <= np.pi / 2 + 1e-12, y, np.nan)
        if (lost := self.rows[~np.isfinite(x + y)]).size:
            raise ToolboxError(
                f"there is no usable location for {names.format_count(len(lost), 'record')} (rows "
                f"{names.format_list(lost, 5)}, counted from 0). Check the crs, and correct or remove them."
            )
        return self.places


def _find_places_in_columns(table: Table, described: TableDescription) -> Places | None:
    """Our own CSV, read without x and y, still knows which columns are its coordinates."""
    axes = [
        as_numbers(table[name])
        for name in (*described.list_columns_with_role("x"), *described.list_columns_with_role("y"))
    ]
    is_located = len(axes) == 2 and all(axis is not None for axis in axes)
    return Places(np.array(axes), described.crs) if is_located else None
