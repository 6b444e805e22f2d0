"""The inputs and settings of `report.applicability`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.registry import Name, NamesOf
from toolbox.tools import ml
from toolbox.values import Table

_ASSESSED = {
    "areas": ("class", "mapped_area", "area", "se", "lower", "upper"),
    "accuracy": ("measure", "class", "support", "n", "estimate", "lower", "upper"),
    "matrix": ("mapped",),
}


class Applicability(ml.OneClassArgs, ml.TagArgs, ml.ModelOnMapArgs):
    model: ml.Model
    """The fitted model. With a cv, the report has its scores and its error profile."""
    table: Table | None = None
    """Independent records with the target. The report then also tests the model and the rule on them."""
    areas: Table | None = None
    """The output areas of ml.assess for this map. The report then gives the areas with their intervals."""
    accuracy: Table | None = None
    """The output accuracy of ml.assess for this map. The report then opens with it."""
    matrix: Table | None = None
    """The output matrix of ml.assess for this map."""
    title: Name | None = None
    """The heading of the report. By default it names the target."""
    column: Annotated[Name | None, NamesOf("table")] = None
    """The target column of the table. The default is the model's target."""
    max_rows: Annotated[int, Field(ge=1)] = 100_000
    """The most cells that nearest_analogue.csv lists. Of a larger map it holds every n-th row and column."""
    locations: Literal["hidden", "exact"] = "hidden"
    """Whether the report may show where the records lie. With hidden, the dissimilarity index has a floor,
    limits are rounded outward, and figures of single records are left out. With exact, all figures stay as
    they are, with the metres to the nearest record."""

    @model_validator(mode="after")
    def _check_assessment(self) -> Self:
        for port, needed in _ASSESSED.items():
            table = getattr(self, port)
            if lacking := [name for name in needed if name not in getattr(table, "columns", needed)]:
                raise ToolboxError(
                    f'the input "{port}" must be the output {port} of ml.assess, but it lacks the columns '
                    f"{names.format_list(lacking)}."
                )
        return self
