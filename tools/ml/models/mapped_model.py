"""A model and the maps that it is judged over, as `ml.area` and the report take them."""

from typing import Any

from toolbox.errors import ToolboxError
from toolbox.registry import Args
from toolbox.tools.ml.files.kinds import Model, Rule
from toolbox.tools.ml.models.class_maps import map_lacking
from toolbox.tools.ml.models.model import ModelPerClass, SingleModel
from toolbox.tools.ml.records.cases import CellReader
from toolbox.tools.ml.records.predictors import find_predictors
from toolbox.values import Grid, Map, Stack
from toolbox.values.raster.description import Description, check_comparable


def check_landscape(model: Model | None, landscape: Map | None) -> None:
    is_expansion = isinstance(model, ModelPerClass) and model.before is not None
    if is_expansion and landscape is None:
        raise ToolboxError(
            'a class expands only into cells that lack it. Give the map of classes as "landscape".'
        )
    if model and landscape is not None:
        check_comparable([Description(categories=model.target.categories()), landscape])
    if landscape is not None and not is_expansion:
        raise ToolboxError('"landscape" applies only to a model of expansion. Use "cells" to choose cells.')


class Mapped(Args):
    model: Model
    """The fitted model."""
    predictors: Stack
    """The layers that the map is made from."""
    rule: Rule | None = None
    """The applicability rule. By default the model's own."""
    cells: Map | None = None
    """Count only where this map is not zero."""
    quality: Map | None = None
    """Zero, or no value, marks a cell that failed upstream checks."""
    landscape: Map | None = None
    """For a model of expansion: the map of classes. Cells that have a class already are left out for it."""

    def check(self, *more_maps: str) -> Grid:
        if self.model.names and self.predictors.names:
            find_predictors(self.model.names, self.predictors.names, "stack")
        return self.one_grid("predictors", "cells", "quality", "landscape", *more_maps)

    def make_readers(
        self, label: Any, member: SingleModel, rule: Rule | None, grid: Grid
    ) -> list[CellReader]:
        """Of the cells that count for one member: as it reads them, and as the rule does."""
        cells = map_lacking(self.landscape, label, self.cells) if self.landscape is not None else self.cells
        each = member.predictors, rule.measure.records.predictors if rule else member.predictors
        return [CellReader(predictors, self.predictors, cells, self.quality, grid) for predictors in each]
