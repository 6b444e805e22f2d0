"""Describes where records came from. A cross-validation scheme may look only at this."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from toolbox.array_types import Ints
from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.spatial.places import Places, find_places_in_columns
from toolbox.values import Table
from toolbox.values.table.columns import Label, as_labels
from toolbox.values.table.description import description_of
from toolbox.values.table.geometry import NO_LOCATIONS


class Labels(NamedTuple):
    """A column's value for each record."""

    column: str
    positions: Ints
    """Each record's position in `labels`, or -1 where its cell is empty."""
    labels: list[Label]


@dataclass(frozen=True, eq=False)
class Origin:
    rows: Ints
    """The row of each record in the table as it was passed."""
    total: int
    """The number of rows in that table."""
    places: Places | None
    table: Table | None = None
    """The table itself. It is None for cells of maps, and in a saved model."""
    target: str | None = None
    is_from_maps: bool = False
    tags: Mapping[str, Labels] = field(default_factory=dict)
    """The records' "id" and "site" where the user named them, and the "group" of their table. These are
    saved."""

    @classmethod
    def of(cls, table: Table, rows: Ints | None = None, target: str | None = None) -> "Origin":
        rows, described = np.arange(len(table)) if rows is None else rows, description_of(table)
        places = Places.of(table) or find_places_in_columns(table, described)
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
            "only those that ml.fit was given as id and site. Name it there, give the table of records, or "
            "leave out the cv to use the model's own folds."
        )

    def with_tags(self, **columns: str | None) -> "Origin":
        return replace(self, tags={**self.tags, **{k: self.labels(c) for k, c in columns.items() if c}})

    def require_places(self) -> Places:
        """Return the places of the records, and raise an error unless every record has one."""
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
