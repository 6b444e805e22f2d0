import re
from dataclasses import replace
from functools import reduce
from typing import Annotated

import numpy as np
from pydantic import Field

from toolbox.array_types import Truths
from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, ClassesOf, Names, Outline, Outputs, tool
from toolbox.values import Cells, Map, Stack
from toolbox.values.per_cell import PerCell
from toolbox.values.raster.description import find_common_facts
from toolbox.values.table.columns import label_of


class Persistence(Args):
    stack: Stack
    """A map of classes for each year, with the year in its name, in any order."""
    earlier: Annotated[Names, ClassesOf("stack")]
    """The classes that give way, by code or category name."""
    later: Annotated[Names, ClassesOf("stack")]
    """The classes that take the place of the earlier ones, by code or category name."""
    years_before: Annotated[int, Field(ge=1)] = 1
    """The number of years for which the earlier classes must have held before the change."""
    years_after: Annotated[int, Field(ge=1)] = 1
    """The number of years for which the later classes must hold, counting the year of the change."""


class Change(Outputs):
    changed: Map
    """A map that is 1 where such a change happened, and otherwise 0. It has no value where a gap leaves that
    open."""
    year: Map
    """A map of the first year of the later classes, for the first such change."""
    stayed: Map
    """A map that is 1 where the earlier classes held in every year, and otherwise 0. These cells are the
    absences for a model."""


@tool(
    "stack.persistence",
    Persistence,
    foresee=lambda args: {name: Outline((name,), args.stack.grid) for name in Change.model_fields},
    keywords=["change", "time series"],
)
def persistence(args: Persistence) -> Change:
    """Find where and when one group of classes was replaced by another for a number of years.

    A change counts only if the earlier classes held for years_before years, and the later classes for
    years_after years.
    """
    by_year = dict(sorted({_parse_year(layer.name): layer for layer in args.stack.layers}.items()))
    years, before, after = list(by_year), args.years_before, args.years_after
    if len(years) != len(args.stack) or years != list(range(years[0], years[-1] + 1)):
        raise ToolboxError(
            "it needs one layer for each year, without gaps, "
            f"but has {names.format_list(args.stack.names)}. Add "
            "or drop some."
        )
    if before + after > len(years):
        raise ToolboxError(f"{before} years before and {after} after do not fit in {len(years)}. Lower them.")
    legend = replace(args.stack.layers[0], **find_common_facts(args.stack.layers))
    groups = [
        [code for name in group for code in legend.codes_of(name)] for group in (args.earlier, args.later)
    ]
    if set(groups[0]) & set(groups[1]):
        raise ToolboxError("a class is both earlier and later. List it once.")

    def find_first_year(*layers: Cells) -> Cells:
        """Find the year of the first change in each cell, or 0 where there is no change."""
        gaps = np.array([np.ma.getmaskarray(cells) for cells in layers])
        old, new = (np.array([_is_in(cells, group) for cells in layers]) | gaps for group in groups)
        found, is_open = np.zeros(layers[0].shape, np.uint16), np.zeros(layers[0].shape, bool)
        for at in range(len(years) - after, before - 1, -1):
            is_possible = old[at - before : at].all(axis=0) & new[at : at + after].all(axis=0)
            is_certain = is_possible & ~gaps[at - before : at + after].any(axis=0)
            found += is_certain * (years[at] - found)  # as `np.where`, without its branches
            is_open |= is_possible
        return np.ma.MaskedArray(found, is_open & (found == 0))

    def find_held(*layers: Cells) -> Cells:
        gaps = np.array([np.ma.getmaskarray(cells) for cells in layers])
        is_possible = (np.array([_is_in(cells, groups[0]) for cells in layers]) | gaps).all(axis=0)
        return np.ma.MaskedArray(is_possible.view(np.uint8), is_possible & gaps.any(axis=0))

    byte, word = np.dtype(np.uint8), np.dtype(np.uint16)
    first = Map(PerCell(find_first_year, *by_year.values()), None, "first", word)
    return Change(
        changed=Map(
            PerCell(lambda found: (found > 0).astype(byte), first), None, "changed", byte, 255, holds="truth"
        ),
        year=Map(PerCell(_without_zeros, first), None, "year", word, 0),
        stayed=Map(PerCell(find_held, *by_year.values()), None, "stayed", byte, 255, holds="truth"),
    )


def _without_zeros(cells: Cells) -> Cells:
    return np.ma.MaskedArray(cells.data, cells.data == 0)


def _is_in(cells: Cells, codes: list[float]) -> Truths:
    """Find the cells that have one of the codes.

    Whole numbers are compared in the map's own type, which is many times as fast as `np.isin`.
    """
    return reduce(
        np.logical_or, (cells.data == label_of(code) for code in codes), np.zeros(cells.shape, bool)
    )


def _parse_year(name: str) -> int:
    found = re.findall(r"(?<!\d)[12]\d{3}(?!\d)", name)
    if len(found) != 1:
        raise ToolboxError(f'the layer "{name}" must have one year in its name. Use stack.rename.')
    return int(found[0])
