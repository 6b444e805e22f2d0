"""The new data that `ml.predict` and `ml.aoa` both take, and their applicability."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import model_validator

from toolbox.base import feedback
from toolbox.errors import ToolboxError, locate_errors
from toolbox.parallel.rows import run_over_rows
from toolbox.registry import Args, Name, NamesOf, find_kind_for
from toolbox.spatial.cell_picking import find_cells_at
from toolbox.spatial.places import Places
from toolbox.spatial.training import TrainingRecords
from toolbox.tools.cv.predictor_columns import find_predictors
from toolbox.tools.ml.applicability import assessment, coverage
from toolbox.tools.ml.applicability.assessment import Assessment, Layer
from toolbox.tools.ml.applicability.coverage import Coverage
from toolbox.tools.ml.applicability.explanation import explain_cell
from toolbox.tools.ml.applicability.rule import Rule
from toolbox.tools.ml.applicability.shown_folds import show_rule_records
from toolbox.tools.ml.records.cases import CellReader, RowReader
from toolbox.tools.ml.records.predictors import Predictor
from toolbox.tools.ml.records.records import Records
from toolbox.values import Block, Cells, Grid, Map, Operation, Stack, Table, Tally
from toolbox.values.blocks.streaming import compute_cached
from toolbox.values.crs import describe_crs
from toolbox.values.raster.description import Holds
from toolbox.values.raster.masks import has_value
from toolbox.values.table.columns import as_column

T = TypeVar("T")

SUPPORT_OUTPUTS = ("di", "support", "reason")
"""Those that come with every prediction."""


class NewData(Args):
    predictors: Stack | None = None
    """The layers of the predictors, which are found by their names. Other layers are ignored."""
    table: Table | None = None
    """A table that has the predictors as columns. Give it in place of a stack."""
    cells: Map | None = None
    """A map that limits the work to the cells where it is not zero. No time is spent elsewhere."""
    quality: Annotated[Map | Name | None, NamesOf("table")] = None
    """A map, or a column of the table, in which zero or a missing value marks what has failed your own
    quality checks."""

    @model_validator(mode="after")
    def _check_fits_the_data(self) -> Self:
        if self.predictors is not None and self.table is not None:
            raise ToolboxError('give "predictors" or "table", not both.')
        if self.cells is not None and self.predictors is None:
            raise ToolboxError('"cells" masks a stack, so it needs "predictors". Filter a table first.')
        is_column = self.table is not None and isinstance(self.quality, str)
        if self.quality is not None and self.predictors is None and not is_column:
            raise ToolboxError('"quality" is a map with "predictors", or a column with "table".')
        return self

    def check(self, needed: Sequence[str] | None) -> Grid | None:
        """Check the inputs before a run. Return the grid of the maps, if it is known."""
        where, data = ("stack", self.predictors) if self.table is None else ("table", self.table)
        has_time = getattr(self.predictors, "has_time", False)  # Then the run finds them among variables.
        if needed and data is not None and data.names and not has_time:
            find_predictors(needed, data.names, where)
        if self.predictors is not None and isinstance(self.quality, str):
            raise ToolboxError('with "predictors", "quality" is a map. Move it under inputs.')
        self.one_grid("predictors", "cells", "quality")
        return None if self.predictors is None else self.predictors.grid

    def read_quality(self) -> Map | None:
        """Give the map of quality, which may be named by its path."""
        quality: Any = self.quality
        if isinstance(quality, str):
            with locate_errors('input "quality"'):
                quality = find_kind_for(Map).take(quality)  # type: ignore[union-attr]
        return quality

    def make_cell_reader(self, records: Records) -> CellReader:
        assert self.predictors is not None
        quality = self.read_quality()
        grid = self.model_copy(update={"quality": quality}).one_grid("predictors", "cells", "quality")
        grid = _with_crs_of(records.origin.places, grid)
        return CellReader(records.predictors, self.predictors, self.cells, quality, grid)

    def make_row_reader(self, predictors: Sequence[Predictor]) -> RowReader:
        assert self.table is not None and not isinstance(self.quality, Map)
        return RowReader(predictors, self.table, self.quality)


def _with_crs_of(places: Places | None, grid: Grid) -> Grid:
    """Layers without a CRS are in that of the training records, if those lie on them as they are."""
    if grid.crs or not (grid.is_placed and places and places.crs) or (find_cells_at(grid, places) < 0).any():
        return grid
    grid = grid.with_crs(places.crs)
    feedback.note(
        f"The layers have no CRS, so the maps get that of the training records: {describe_crs(grid.crs)}."
    )
    return grid


class AssessmentOperation(Operation):
    """The applicability maps. The rule is asked for only when a block needs it."""

    is_per_cell = is_costly = True

    def __init__(self, reader: CellReader, rule: Callable[[], Rule], subject: str = "Support") -> None:
        self.reader, self.rule, self.subject = reader, rule, subject
        self.grid, self.parents = reader.grid, reader.maps
        self.names = tuple(predictor.name for predictor in reader.predictors)
        self.coverage = self.tally(lambda found: found.report("cells", subject))
        self.tallies = [self.coverage]

    def sources_of(self, output: str | int) -> Sequence[Map]:
        return ()  # These maps are about support, and have none.

    def describe_rule(self) -> dict[str, Any]:
        """Describe the rule without any figure of one record, as plot locations can be confidential."""
        return compute_cached(self, "rule", lambda: self.rule().describe_publicly())

    def assessment(self, block: Block) -> Assessment:
        rule = self.rule()
        return block.once((rule, self.reader.key), lambda: Assessment(rule, self.reader.read(block)))

    def compute(self, block: Block, output: str | int) -> Cells:
        return self.assessment(block).output(output)

    def map(self, name: str) -> Map:
        return self._make_map(name, name, assessment.list_layers(self.names)[name])

    def _make_map(self, output: str | int, name: str, layer: Layer) -> Map:
        holds: Holds = "values" if output in ("di", "lpd") else "classes"
        return Map(self, output, name, layer.dtype, layer.nodata, categories=layer.categories, holds=holds)

    def explain(self, block: Block) -> dict[str, Any]:
        gaps = [not has_value(block, layer).any() for layer in self.reader.layers]
        return explain_cell(self.assessment(block), self.subject, gaps)

    def training_records(self) -> TrainingRecords | None:
        return show_rule_records(self.rule(), self.subject)

    def ranges(self) -> Stack:
        return Stack([self._make_map(i, name, assessment.RANGE) for i, name in enumerate(self.names)])

    def count(self, block: Block, by_predictor: bool = False) -> Any:
        from toolbox.spatial.ground import compute_cell_areas

        def count_block() -> Any:
            areas = compute_cell_areas(self.grid, block.window)
            return coverage.count(self.assessment(block), areas, by_predictor)

        self.rule()  # It reports its choices, also where all counts are in the cache.
        return block.result(self, ("count", by_predictor), count_block)

    def tally(self, finish: Callable[[Coverage], T], by_predictor: bool = False) -> Tally[T]:
        return Tally(
            [self.map("support")],
            lambda block: self.count(block, by_predictor),
            lambda parts: finish(Coverage(parts, self.names)),
        )


def assess_rows(
    rule: Rule, reader: RowReader, outputs: Sequence[str], with_ranges: bool = False, subject: str = "Support"
) -> tuple[dict[str, Any], Coverage]:
    """Assess a table. In its new columns, states are codes, and reasons, predictors and ranges are names."""
    import pandas as pd

    layers: dict[str | int, Layer] = {}
    layers |= {name: assessment.list_layers(rule.names)[name] for name in outputs}
    layers |= dict.fromkeys(range(len(rule.names)) if with_ranges else (), assessment.RANGE)

    def assess(rows: slice) -> tuple[list[Cells], Any]:
        verdict = Assessment(rule, reader.read(rows))
        return [verdict.output(key) for key in layers], coverage.count(verdict, coverage.NO_AREA, with_ranges)

    parts = run_over_rows(len(reader.failed), assess, "Measuring applicability")
    columns = {}
    for i, (key, layer) in enumerate(layers.items()):
        cells = np.ma.concatenate([part[i] for part, _ in parts])
        name = f"range_{rule.names[key]}" if isinstance(key, int) else key
        if key == "support":
            columns[name] = cells.filled(layer.nodata)
        elif layer.categories and key != "aoa":
            labels = [category.name for category in layer.categories.values()]
            columns[name] = pd.Categorical.from_codes(cells.astype(np.int32).filled(-1), labels)
        else:
            columns[name] = as_column(cells)
    return columns, Coverage([counts for _, counts in parts], rule.names).report("records", subject)
