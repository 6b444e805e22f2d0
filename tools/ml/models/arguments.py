"""Inputs and settings that several tools share, in this family and in others."""

from typing import Annotated, Any, Literal, NamedTuple

from toolbox.registry import Args, ClassesOf, Name, Needs
from toolbox.tools.cv.predictor_columns import find_predictors
from toolbox.tools.ml.applicability.new_data import AssessmentOperation
from toolbox.tools.ml.applicability.rule import Rule
from toolbox.tools.ml.models.landscape import require_landscape, select_cells
from toolbox.tools.ml.models.model import Model, SingleModel
from toolbox.tools.ml.models.prediction import PredictionOperation
from toolbox.tools.ml.records.cases import CellReader
from toolbox.values import Grid, Map, Prepared, Stack


class SupportArgs(Args):
    support: Literal["flag", "mask", "none"] = "flag"
    """What is done about places that are unlike the records. flag predicts everywhere and says where that is
    supported, mask also leaves the places outside empty, and none makes no support layer."""


class OneClassArgs(Args):
    model_class: Annotated[Name | None, Needs("model"), ClassesOf("model")] = None
    """The class whose model is used, if the model has one for each class."""

    def choose_cells(self, model: Model | None, landscape: Map | None, cells: Map | None) -> Map | None:
        """Narrow `cells` to those that count for the chosen member of a model of expansion."""
        require_landscape(model, landscape)
        label = model.choose_member(self.model_class)[0] if model and landscape is not None else None
        return select_cells(model, label, landscape, cells)


class MemberOnMap(NamedTuple):
    """The operations that predict with one member of a model, and assess its support."""

    predicting: PredictionOperation
    assessing: AssessmentOperation


class ModelOnMapArgs(Args):
    model: Model
    """The fitted model."""
    predictors: Stack
    """The layers that the map is made from."""
    rule: Rule | None = None
    """The applicability rule. The default is the model's own."""
    cells: Map | None = None
    """A map that limits the count to the cells where it is not zero."""
    quality: Map | None = None
    """A map in which zero or a missing value marks a cell that has failed your own quality checks."""
    landscape: Map | None = None
    """The map of classes that a model of expansion starts from. A cell is left out for the class that it has
    already."""

    def check(self, *more_maps: str) -> Grid:
        if self.model.names and self.predictors.names:
            find_predictors(self.model.names, self.predictors.names, "stack")
        return self.one_grid("predictors", "cells", "quality", "landscape", *more_maps)

    def map_member(self, label: Any, member: SingleModel, rule: Rule | None, grid: Grid) -> MemberOnMap:
        """Set up a member over the cells that count for it. Without a `rule` it uses its own."""
        cells = select_cells(self.model, label, self.landscape, self.cells)
        read, ruled = (
            CellReader(predictors, self.predictors, cells, self.quality, grid)
            for predictors in (
                member.predictors,
                rule.measure.records.predictors if rule else member.predictors,
            )
        )
        assessing = AssessmentOperation(ruled, Prepared(lambda: rule or member.rule).get)
        return MemberOnMap(PredictionOperation(member, read), assessing)
