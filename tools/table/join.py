from collections.abc import Sequence
from typing import Annotated, Any, Literal

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Args, Captions, Name, Names, NamesOf, tool
from toolbox.values import Table
from toolbox.values.exact import is_rounded
from toolbox.values.table.columns import add_columns, as_labels
from toolbox.values.table.dates import as_dates, holds_dates
from toolbox.values.table.description import describe_table, description_of
from toolbox.values.table.geometry import has_geometry, list_attribute_names


class Join(Args):
    table: Table
    """The records, which keep their order."""
    other: Table
    """The table whose columns are added, with one row for each key. If only this table has locations, they
    come along."""
    on: Annotated[
        Names | dict[Name, Annotated[Name, NamesOf("other")]],
        NamesOf("table"),
        Captions("in table", "in other"),
    ]
    """The key columns that both tables have. If their names differ, give the other table's name for each of
    the first's."""
    unmatched: Literal["keep", "drop"] = "keep"
    """What becomes of records whose key the other table lacks."""


@tool("table.join", Join, keywords=["merge", "lookup"])
def join(args: Join) -> Table:
    """Add the columns of another table to the records that have the same key.

    No record is ever repeated.
    """
    import pandas as pd

    pairs = args.on if isinstance(args.on, dict) else {name: name for name in args.on}
    if not pairs:
        raise ToolboxError('"on" names no column. Give the key.')
    with locate_errors('input "table"'):
        own_keys = _find_columns(args.table, list(pairs))
    with locate_errors('input "other"'):
        other_keys = _find_columns(args.other, list(pairs.values()))
    ours, theirs = map(_make_keys, zip(*map(_align_dates, own_keys, other_keys), strict=True))
    other, theirs = args.other[theirs.notna().all(axis=1).to_numpy()], theirs.dropna()
    index = pd.MultiIndex.from_frame(theirs)
    if index.has_duplicates:
        twice = names.format_list((" ".join(key) for key in index[index.duplicated()].unique()), 5)
        raise ToolboxError(
            f'"other" has several rows for the keys {twice}. Use table.aggregate first, or swap the tables.'
        )
    rows = index.get_indexer(pd.MultiIndex.from_frame(ours))
    if (rows < 0).any():
        lacking = names.format_list(
            ours[rows < 0].drop_duplicates().fillna("(empty)").agg(" ".join, axis=1), 5
        )
        if (rows < 0).all():
            raise ToolboxError(
                f"no key matches. The table has {lacking}, and the other "
                f"{names.format_list(map(' '.join, index), 5)}."
            )
        feedback.warn(f"{(rows < 0).sum():,} of {len(rows):,} records have no match ({lacking}).")
    added = other.reset_index(drop=True)
    for name, column in added.select_dtypes(["int64", "uint64"]).items() if (rows < 0).any() else ():
        if is_rounded(column.dropna().to_numpy()).any():  # A gap would make it a float.
            added[name] = column.convert_dtypes()
    added = added.reindex(rows)
    columns = {name: added[name].array for name in list_attribute_names(other) if name not in theirs}
    joined = add_columns(args.table, columns, {name: description_of(other)[name] for name in columns})
    if (described := description_of(joined)).list_columns_with_role(
        "predictor"
    ):  # no map has the other columns
        joined = describe_table(joined, described.with_role("carried", list_attribute_names(joined)))
    if has_geometry(other) and not has_geometry(args.table):
        joined = joined.set_geometry(added.geometry.array)
    return joined[rows >= 0] if args.unmatched == "drop" else joined


def _find_columns(table: Table, columns: list[str]) -> list[Any]:
    return [table[names.find(column, table.columns, "column")] for column in columns]


def _align_dates(own: Any, other: Any) -> tuple[Any, Any]:
    """If one key holds dates, read the other as dates too. Times with zones match as instants."""
    if not (holds_dates(own) or holds_dates(other)):
        return own, other
    own, other = as_dates(own), as_dates(other)
    if bool(own.dt.tz) != bool(other.dt.tz):
        feedback.warn(
            f'The key "{own.name}" has a time zone in only one table. The other is taken to be in it.'
        )
        return own.dt.tz_localize(None), other.dt.tz_localize(None)
    return own, other.dt.tz_convert(own.dt.tz) if own.dt.tz else other


def _make_keys(columns: Sequence[Any]) -> Table:
    """Make the keys as text, so that 7, 7.0 and "7" are the same key."""
    import pandas as pd

    keys = {}
    for column in columns:
        positions, labels = as_labels(column)
        keys[column.name] = pd.array(list(map(str, labels)), dtype="str").take(positions, allow_fill=True)
    return pd.DataFrame(keys)
