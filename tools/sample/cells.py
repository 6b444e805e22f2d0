from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.array_types import Ints
from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, Needs, Only, Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.spatial.cell_drawing import NOTHING_TO_DRAW, draw, draw_strata
from toolbox.spatial.cell_picking import locate_centres
from toolbox.spatial.places import make_located_table
from toolbox.tools import raster
from toolbox.tools.sample.points import describe_layers, make_layer_columns
from toolbox.tools.sample.reference import OWN_COLUMNS, ReferenceArgs, ReferenceDraw
from toolbox.values import Block, Map, Stack, Table, stream
from toolbox.values.base import drop_none
from toolbox.values.blocks.planning import expect_more_passes, plan_windows
from toolbox.values.per_cell import make_selection
from toolbox.values.raster.masks import is_chosen, is_complete
from toolbox.values.raster.naming import join_names
from toolbox.values.table.columns import label_of
from toolbox.values.table.description import TableDescription, describe_table, description_of
from toolbox.values.table.draws import mark_draw

_MAPS = "stack", "target", "strata", "cells"


class _Layers(Args):
    stack: Stack | None = None
    """The layers to sample. A cell can be drawn if all of them have a value. Only a sample of strata can do
    without them."""
    target: Map | None = None
    """The map to learn. It becomes the first column, and its classes are the strata unless those are
    given."""
    cells: Map | None = None
    """A map that limits the draw to the cells where it is not zero."""


class _Draw(_Layers):
    n: Annotated[int, Field(ge=1)] = 10_000
    """The number of cells to draw in all. A systematic sample has about this many."""
    design: Literal["random", "systematic", "stratified", "balanced", "prevalence"] = "random"
    """How the cells are drawn. stratified gives each class cells by its area, and at least one. balanced
    gives all classes equally many. prevalence gives the second of two classes a stated share. With the
    input strata, random is the same as stratified."""
    prevalence: Annotated[Annotated[float, Field(gt=0, lt=1)] | None, Only("design", "prevalence")] = None
    """The share of the records that are of the second class, between 0 and 1."""
    within: Annotated[Annotated[float, Field(gt=0)] | None, Needs("target")] = None
    """The greatest distance from a presence, in metres, at which absences (zeros) are drawn."""
    seed: Annotated[int, Field(ge=0)] = 1
    """The seed of the random draw."""


class Sample(ReferenceArgs, _Draw):
    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if self.strata is not None:
            self._check_reference_settings()
        elif self.stack is None:
            raise ToolboxError('give the input "stack", or "strata" for a reference sample.')
        elif self.design not in ("random", "systematic") and self.target is None:
            raise ToolboxError(f'a {self.design} sample needs the input "target" or "strata".')
        if self.design == "prevalence" and self.prevalence is None:
            raise ToolboxError("that design needs the setting prevalence.")
        self.one_grid(*_MAPS)
        return self

    def _check_reference_settings(self) -> None:
        if self.design in ("systematic", "prevalence") or self.within:
            raise ToolboxError('a sample of "strata" is stratified or balanced, and has no setting within.')
        if self.standard_error and self.given("n"):
            raise ToolboxError("n and standard_error both set the size of the sample. Remove one.")
        if self.expected_accuracy and not self.standard_error:
            raise ToolboxError("expected_accuracy applies only with the setting standard_error. Remove it.")


def _foresee(args: Sample) -> Foresight:
    columns = join_names(drop_none(args.target, args.stack))
    if args.strata is not None and columns is not None:
        columns = (*OWN_COLUMNS, *columns)
    return {"table": Outline(columns, predictors=() if args.stack is None else args.stack.names)}


@tool(
    "sample.cells",
    Sample,
    foresee=_foresee,
    keywords=["stratified", "random points", "extract", "reference sample", "sample size"],
)
def cells(args: Sample) -> Table:
    """Draw a sample of cells, as a table of points with the layers' values.

    Cells are drawn in proportion to their area. A model that is fitted on a balanced sample overstates a rare
    class, so its scores are not probabilities. The table records how it was drawn, so that ml.calibrate and
    ml.area can correct for that, and ml.assess and ml.score can weight its records.
    """
    layers = drop_none(args.target, *(() if args.stack is None else args.stack.layers))
    grid, mask = args.one_grid(*_MAPS), args.cells
    if args.strata is not None:
        reference = ReferenceDraw(args, args.strata, args.n, args.design == "balanced")
        table = reference.draw(grid, layers, mask, args.seed)
        return table if args.target is None else _mark_target(table, args.target.name)
    stack = Stack(layers)
    if args.within and args.target is not None:
        mask = make_selection(
            "chosen", partial(np.greater_equal, args.within), raster.distance(map=args.target), mask
        )
    sizes: dict[Any, Any] = {}
    values = None
    if args.design == "random":
        found = draw(grid, stack.layers, args.n, args.seed, mask)
        drawn, values, area = found.cells, found.values, found.whole
    elif args.design == "systematic":
        drawn, area = _draw_lattice(args, stack, mask)
    else:
        found, sizes = draw_strata(grid, stack.layers, args.n, args.seed, mask, args.design == "stratified")
        if not sizes:
            raise ToolboxError(NOTHING_TO_DRAW)
        wanted = _allocate_counts(args, sizes)[np.searchsorted(list(sizes), found.strata)]
        chosen = found.where(found.ranks() < wanted)
        drawn, values, area = chosen.cells, chosen.values, found.whole
    if not len(drawn):
        raise ToolboxError(NOTHING_TO_DRAW)
    if len(drawn) < 0.9 * args.n:
        feedback.warn(f"Only {len(drawn):,} cells can be drawn under this design, not {args.n:,}.")
    table = make_located_table(make_layer_columns(stack, drawn, values), locate_centres(grid, drawn))
    table = describe_table(table, TableDescription(describe_layers(stack)))
    if args.target is None:
        return table
    if args.within:
        return mark_draw(table, "paired", args.target.name)
    shares: Counter[str] = Counter()
    for code, (_, own) in sizes.items():
        shares[args.target.class_name(code)] += own
    is_rebalanced = args.design in ("balanced", "prevalence")
    return mark_draw(
        table, "rebalanced" if is_rebalanced else "representative", args.target.name, shares, area
    )


def _mark_target(table: Table, column: str) -> Table:
    described = description_of(table)
    return describe_table(table, described.with_columns({column: replace(described[column], role="target")}))


def _measure_extent(stack: Stack, mask: Map | None) -> tuple[float, float]:
    """Return the number of cells that can be drawn, and their area."""
    from toolbox.spatial.ground import compute_cell_weights

    def count(block: Block) -> tuple[int, float]:
        usable = is_complete(block, stack.layers, is_chosen(block, mask))
        return int(usable.sum()), float((compute_cell_weights(stack.grid, block.window) * usable).sum())

    parts = stream(count, plan_windows(stack.layers), "Counting cells", may_travel=True)
    cells, area = np.sum([found for _, found in parts], axis=0)
    if not cells:
        raise ToolboxError(NOTHING_TO_DRAW)
    return cells, area


def _allocate_counts(args: Sample, sizes: dict[Any, Any]) -> Ints:
    """Decide how many cells to draw from each class.

    A class with too few cells makes the whole sample smaller, so that the shares of the design are kept.
    """
    available, areas = np.array(list(sizes.values())).T
    shares = areas / areas.sum()
    feedback.note(
        "Shares of the area: "
        f"{names.format_list(f'{label_of(v)}: {s:.2%}' for v, s in zip(sizes, shares, strict=True))}."
    )
    if args.design == "balanced":
        shares = np.full(len(sizes), 1 / len(sizes))
    elif args.prevalence:
        if len(sizes) != 2:
            raise ToolboxError(
                f"a prevalence needs two classes, but the target has {len(sizes)} here. Reclassify it."
            )
        shares = np.array([1 - args.prevalence, args.prevalence])
    return np.maximum(1, np.round(shares * min(args.n, *(available / shares)))).astype(np.int64)


def _draw_lattice(args: Sample, stack: Stack, mask: Map | None) -> tuple[Ints, float]:
    """Draw a systematic sample, and return its cells and the area that it was drawn from.

    It takes cells from every n-th row, with longer steps along the row where cells are smaller.
    """
    from toolbox.spatial.ground import compute_cell_weights

    expect_more_passes(stack.layers)
    count, area = _measure_extent(stack, mask)
    step, (down, across) = max(1.0, np.sqrt(count / args.n)), np.random.default_rng(args.seed).random(2)

    def is_hit(positions: Any, spacing: Any, start: float) -> Any:
        return np.floor((positions + 1) / spacing + start) > np.floor(positions / spacing + start)

    def pick(block: Block) -> Ints:
        rows, columns = np.ogrid[block.window.slices]
        spacing = step * (area / count) / compute_cell_weights(stack.grid, block.window).clip(1e-30)
        chosen = is_hit(rows, step, down) & is_hit(columns, spacing, across) & is_chosen(block, mask)
        return (rows * stack.grid.width + columns)[is_complete(block, stack.layers, chosen)]

    parts = [found for _, found in stream(pick, plan_windows(stack.layers), "Drawing cells")]
    return np.sort(np.concatenate(parts)), float(area)
