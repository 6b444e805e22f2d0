"""Lets an operation offer its training records, so that the editor can draw them on its maps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from toolbox.spatial.places import Places
from toolbox.values.base import Cells
from toolbox.values.blocks.operations import trace_lineage
from toolbox.values.raster.description import Description
from toolbox.values.raster.maps import Map


@dataclass(frozen=True)
class Colouring:
    title: str
    legend: Description
    """What its numbers mean."""
    read: Callable[[], Cells]
    """A number for each record. It is called only when a user asks to see them."""
    gap: str = "no value"
    """The text that says why a record has no number."""
    is_signed: bool = False
    """Whether zero is the middle of its colours."""


@dataclass(frozen=True)
class TrainingRecords:
    subject: str
    """The name of what was learnt from the records."""
    places: Places
    colourings: Mapping[str, Colouring]
    """The ways to colour the records, by a short name such as "fold"."""


@runtime_checkable
class Learnt(Protocol):
    def training_records(self) -> TrainingRecords | None:
        """Return the training records, or None if they have no locations."""


def find_records(layer: Map) -> list[TrainingRecords]:
    """Those of each model that the layer follows from, but not of the models that made its predictors."""
    behind = trace_lineage([layer], until=lambda operation: isinstance(operation, Learnt))
    operations = dict.fromkeys(each.operation for each in behind)
    offered = filter(None, (each.training_records() for each in operations if isinstance(each, Learnt)))
    # A prediction and its support offer the same records, and the prediction knows more about them.
    by_places = {each.places: each for each in sorted(offered, key=lambda each: len(each.colourings))}
    return sorted(by_places.values(), key=lambda each: each.subject)
