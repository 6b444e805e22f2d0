"""The cells that count for a model of expansion: a class expands only into cells that lack it."""

from typing import Any

import numpy as np

from toolbox.errors import ToolboxError
from toolbox.tools.ml.models.model import Model
from toolbox.values import Map
from toolbox.values.per_cell import make_selection
from toolbox.values.raster.description import Description, check_comparable


def map_lacking(landscape: Map, value: int, cells: Map | None = None) -> Map:
    """Make a map that is 1 where the landscape does not have the class, and `cells` is not zero."""
    return make_selection("lacking", lambda classes: np.ma.filled(classes != value, True), landscape, cells)


def require_landscape(model: Model | None, landscape: Map | None) -> None:
    if model and model.before is not None and landscape is None:
        raise ToolboxError(
            'a class expands only into cells that lack it. Give the map of classes as "landscape".'
        )


def select_cells(model: Model | None, label: Any, landscape: Map | None, cells: Map | None) -> Map | None:
    """Narrow `cells` to those that count for one member. A landscape must suit the model."""
    if landscape is None:
        return cells
    if model:
        check_comparable([Description(categories=model.target.categories()), landscape])
    if not model or model.before is None:
        raise ToolboxError('"landscape" applies only to a model of expansion. Use "cells" to choose cells.')
    return map_lacking(landscape, label, cells)
