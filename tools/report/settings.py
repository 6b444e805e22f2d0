"""The inputs and settings of `report.applicability`."""

from typing import Annotated, Literal

from pydantic import Field

from toolbox.registry import Name, NamesOf
from toolbox.tools import ml
from toolbox.values import Table


class Applicability(ml.OneClassArgs, ml.TagArgs, ml.ModelOnMapArgs):
    model: ml.Model
    """The fitted model. With a cv, the report has its scores and its error profile."""
    table: Table | None = None
    """Independent records with the target, on which to judge the model and the rule as well."""
    title: Name | None = None
    """The heading. By default it names the target."""
    column: Annotated[Name | None, NamesOf("table")] = None
    """The target column of the table. By default the model's."""
    max_rows: Annotated[int, Field(ge=1)] = 100_000
    """The most cells in nearest_analogue.csv. Of a larger map it holds every so-manieth row and column."""
    locations: Literal["hidden", "exact"] = "hidden"
    """hidden: DI has a floor, limits are rounded outward, and figures of single records are left out, so that
    no plot stands out. exact: all figures as they are, with the metres to the nearest record."""
