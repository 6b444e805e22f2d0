"""Measures the classes and strata of a map, and reads them at the points, in one pass."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.errors import ToolboxError
from toolbox.spatial.cell_drawing import measure_classes
from toolbox.tools.ml.records.target import MOST_CLASSES
from toolbox.values import Block, Grid, Map, stream
from toolbox.values.base import drop_none
from toolbox.values.blocks.planning import plan_windows
from toolbox.values.exact import refuse_rounding
from toolbox.values.raster.masks import has_value


class Classes(NamedTuple):
    """The codes of a layer that occur where there is both a map and a stratum."""

    layer: Map
    codes: Floats
    cells: Floats
    areas: Floats
    positions: Ints
    """For each point, the position of its code. It is -1 off the map."""

    @property
    def names(self) -> list[str]:
        return [self.layer.class_name(code) for code in self.codes.tolist()]


class Census(NamedTuple):
    mapped: Classes
    strata: Classes
    cell_areas: Floats
    """The area of each point's cell."""
    states: Floats
    """The support state at each point, or 0."""
    trained: Ints
    """The number of training cells in each stratum."""
    unstratified: float
    """The mapped area that has no stratum."""


def take_census(map: Map, strata: Map | None, grid: Grid, points: Ints, training: Ints) -> Census:
    """`points` and `training` are the numbers of cells, or -1 outside the grid."""
    from toolbox.spatial.ground import compute_cell_weights

    layers, states = drop_none(map, strata), map.states
    cells = np.concatenate([points, training])
    order = np.argsort(cells)
    rows, columns = np.divmod(cells[order], grid.width)

    def look(block: Block) -> tuple[list[dict[float, Floats]], float, Ints, Any]:
        window, areas = block.window, compute_cell_weights(grid, block.window)
        is_usable, lost = has_value(block, map), 0.0
        if strata is not None:
            lost = float(np.sum((is_usable & ~has_value(block, strata)) * areas))
            is_usable = is_usable & has_value(block, strata)
        sizes = [_measure(block, layer, areas, is_usable) for layer in layers]
        near = np.arange(*np.searchsorted(rows, [window.top, window.top + window.height]))
        near = near[(columns[near] >= window.left) & (columns[near] < window.left + window.width)]
        near = near[is_usable[rows[near] - window.top, columns[near] - window.left]]
        at = rows[near] - window.top, columns[near] - window.left
        found = np.zeros((4, len(near)))
        found[:2] = [block.read(layer).data[at] for layer in (map, layers[-1])]
        found[2] = np.broadcast_to(areas, window.shape)[at]
        if states is not None and (order[near] < len(points)).any():
            found[3] = np.ma.filled(block.read(states)[at], 0)
        return sizes, lost, order[near], found

    totals: list[dict[float, Any]] = [{} for _ in layers]
    values, unstratified = np.full((4, len(cells)), np.nan), 0.0
    for _, (sizes, lost, at, found) in stream(look, plan_windows(layers), "Measuring", may_travel=True):
        for layer, total, own in zip(layers, totals, sizes, strict=True):
            total |= {code: total.get(code, 0) + size for code, size in own.items()}
            _refuse_values(layer, list(total))
        values[:, at], unstratified = found, unstratified + lost
    if not totals[0]:
        raise ToolboxError("no cell has both a class and a stratum. Look for an empty layer.")
    mapped, stratified = (_sort_classes(layers[i], totals[i], values[-i]) for i in (0, -1))
    asked, others = slice(len(points)), stratified.positions[len(points) :]
    return Census(
        mapped._replace(positions=mapped.positions[asked]),
        stratified._replace(positions=stratified.positions[asked]),
        values[2, asked],
        values[3, asked],
        np.bincount(others[others >= 0], minlength=len(stratified.codes)),
        unstratified,
    )


def _measure(block: Block, layer: Map, areas: Floats, is_usable: Any) -> dict[float, Floats]:
    if not is_usable.any():
        return {}
    refuse_rounding(block.read(layer), f'"{layer.name}"')
    return measure_classes(block.read(layer).data, areas, is_usable)


def _sort_classes(layer: Map, sizes: dict[float, Floats], at_points: Floats) -> Classes:
    codes = np.array(sorted(sizes), np.float64)
    cells, areas = np.array([sizes[code] for code in sorted(sizes)]).T
    positions = np.where(np.isnan(at_points), -1, np.searchsorted(codes, at_points))
    return Classes(layer, codes, cells, areas, positions)


def _refuse_values(layer: Map, codes: Sequence[float]) -> None:
    if len(codes) > MOST_CLASSES or any(code % 1 for code in codes):
        raise ToolboxError(
            f'"{layer.name}" must hold at most {MOST_CLASSES:,} classes, as whole numbers. Make classes of '
            "it with raster.reclassify. To test a model of values, use ml.score."
        )
