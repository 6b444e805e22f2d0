"""Draws a reference sample from the strata of a map."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from toolbox.array_types import Floats, Ints
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Args, Name, Needs
from toolbox.registry.hints import Captions, ClassesOf
from toolbox.spatial.cell_drawing import NOTHING_TO_DRAW, draw_strata
from toolbox.spatial.cell_picking import locate_centres
from toolbox.spatial.places import make_located_table
from toolbox.tools.methods.survey import allocation
from toolbox.tools.sample.points import describe_layers, make_layer_columns
from toolbox.values import Grid, Map, Stack, Table
from toolbox.values.table.description import Column, TableDescription, describe_table, description_of
from toolbox.values.table.draws import mark_draw
from toolbox.values.table.strata import STRATUM, STRATUM_AREA

OWN_COLUMNS = ("point", STRATUM, STRATUM_AREA)

_USUAL_MINIMUM = 50  # Olofsson et al. (2014) advise 50 to 100 points for a rare class.
_OTHER_LOTS = 2**64
"""Added to the seed. A training sample of the same seed would otherwise have the same cells."""

_Share = Annotated[float, Field(gt=0, lt=1)]


class ReferenceArgs(Args):
    strata: Map | None = None
    """A map of classes to draw a reference sample from, for ml.assess. The table gets the columns point,
    stratum and stratum_area, and its rows are in random order."""
    minimum: Annotated[Annotated[int, Field(ge=2)] | None, Needs("strata")] = None
    """The fewest points in a stratum. The default is 50, or less if that would take over half of the
    sample."""
    standard_error: Annotated[_Share | None, Needs("strata")] = None
    """The wanted standard error of the overall accuracy, such as 0.01. It sets the size, in place of n."""
    expected_accuracy: Annotated[
        _Share | dict[Name, _Share] | None,
        Needs("strata"),
        ClassesOf("strata"),
        Captions("stratum", "accuracy"),
    ] = None
    """The accuracy that you expect in all strata, or in each by its name, for standard_error. The default is
    0.5, which needs the most points and is always enough."""


@dataclass(frozen=True, eq=False)
class ReferenceDraw:
    args: ReferenceArgs
    strata: Map
    n: int
    is_balanced: bool

    def draw(self, grid: Grid, layers: list[Map], mask: Map | None, seed: int) -> Table:
        if taken := [layer.name for layer in layers if layer.name in OWN_COLUMNS]:
            raise ToolboxError(f'the sample has a column "{taken[0]}" of its own. Rename that layer.')
        # No accuracy needs more points than one of a half does.
        error, least = self.args.standard_error, self.args.minimum or _USUAL_MINIMUM
        most = min(int(0.25 / error**2) + 2, grid.height * grid.width) if error else self.n
        least = max(least, most) if self.is_balanced else least  # Small strata leave their share to others.
        found, sizes = draw_strata(
            grid, [self.strata, *layers], most, seed + _OTHER_LOTS, mask, not self.is_balanced, least
        )
        if not sizes:
            raise ToolboxError(NOTHING_TO_DRAW)
        codes, (available, areas) = list(sizes), np.array(list(sizes.values())).T
        wanted = self._allocate(codes, available.astype(np.int64), areas / areas.sum())
        chosen = found.where(found.ranks() < wanted[np.searchsorted(codes, found.strata)])
        # In random order, the rows that are labelled first are a random sample too.
        chosen = chosen.where(np.random.default_rng(seed).permutation(len(chosen.cells)))
        at, labels = np.searchsorted(codes, chosen.strata), self._name_strata(codes)
        own = np.arange(1, len(at) + 1), np.array(labels)[at], areas[at]
        columns: dict[str, Any] = dict(zip(OWN_COLUMNS, own, strict=True))
        described = TableDescription(
            {"point": Column("id"), STRATUM: Column("result"), STRATUM_AREA: Column("result")}
        )
        if layers:
            columns |= make_layer_columns(Stack(layers), chosen.cells, chosen.values[1:])
            described = described.with_columns(describe_layers(Stack(layers)))
        table = make_located_table(columns, locate_centres(grid, chosen.cells))
        table = mark_draw(table, "rebalanced", STRATUM, dict(zip(labels, areas, strict=True)), found.whole)
        return describe_table(table, replace(described, draw=description_of(table).draw))

    def _name_strata(self, codes: list[float]) -> list[Any]:
        if not self.strata.categories:
            return [int(code) for code in codes]
        found = [self.strata.class_name(code) for code in codes]
        twice = names.find_repeated(found)
        return [f"{name} ({c:.0f})" if name in twice else name for name, c in zip(found, codes, strict=True)]

    def _allocate(self, codes: list[float], available: Ints, area_shares: Floats) -> Ints:
        error, accuracies, total = self.args.standard_error, self._read_accuracies(codes), self.n
        shares = area_shares * np.sqrt(accuracies * (1 - accuracies))
        shares = np.ones(len(codes)) if self.is_balanced else shares
        if error:
            total = allocation.find_sample_size(area_shares, accuracies, shares, error)
        minimum = self.args.minimum or max(2, min(_USUAL_MINIMUM, total // (2 * len(codes))))
        least = np.minimum(minimum, available)
        if not error and least.sum() > total:
            raise ToolboxError(
                f"{len(codes):,} strata with a minimum of {minimum:,} need {least.sum():,} points, but n is "
                f"{total:,}. Raise n, or lower the minimum."
            )
        # To keep the standard error, the minimum takes no points from other strata.
        counts = np.maximum(least, allocation.divide_sample(total, shares, least * (not error), available))
        labels = self._name_strata(codes)
        listed = names.format_list(f"{label}: {n:,}" for label, n in zip(labels, counts, strict=True))
        reached = allocation.predict_standard_error(area_shares, accuracies, counts)
        bound = "about" if self.args.expected_accuracy else "at most about"
        feedback.note(
            f"Drew {counts.sum():,} points ({listed}). The overall accuracy will have a standard error of "
            f"{bound} {reached:.2g}."
        )
        if counts.sum() < total:
            feedback.warn(f"Only {counts.sum():,} cells can be drawn, not {total:,}.")
        if single := [labels[i] for i in np.flatnonzero(available < 2)]:
            feedback.warn(
                f"The strata {names.format_list(single)} have a single cell, and ml.assess needs two points "
                "in each. Merge them with others, with raster.reclassify."
            )
        return counts

    def _read_accuracies(self, codes: list[float]) -> Floats:
        given = self.args.expected_accuracy or 0.5
        if not isinstance(given, dict):
            return np.full(len(codes), given)
        with locate_errors('setting "expected_accuracy"'):
            known = {code: share for name, share in given.items() for code in self.strata.codes_of(name)}
            if lacking := [self.strata.class_name(code) for code in codes if code not in known]:
                raise ToolboxError(f"it lacks the strata {names.format_list(lacking)}. Give one for each.")
        return np.array([known[code] for code in codes])
