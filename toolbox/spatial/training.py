"""How an operation offers the records that it has learnt from, for the editor to draw on its maps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from toolbox.spatial.places import Places
from toolbox.values.base import Cells
from toolbox.values.raster.description import Description


@dataclass(frozen=True)
class Colouring:
    title: str
    legend: Description
    """What its numbers mean."""
    read: Callable[[], Cells]
    """A number for each record. It is called only when a user asks to see them."""
    gap: str = "no value"
    """Why a record may have none."""
    is_signed: bool = False
    """Whether zero is the middle of its colours."""


@dataclass(frozen=True)
class TrainingRecords:
    subject: str
    """What was learnt from them."""
    places: Places
    colourings: Mapping[str, Colouring]
    """By a short name, such as "fold"."""


@runtime_checkable
class Learnt(Protocol):
    def training_records(self) -> TrainingRecords | None:
        """None if they have no locations."""
