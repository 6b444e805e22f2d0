"""What a user says about their data, and what they may still have to say."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from toolbox.base.paths import AnyPath
from toolbox.errors import ToolboxError

Task = Literal["auto", "classes", "values"]
Subject = Literal[
    "column",
    "x",
    "crs",
    "layers_crs",
    "nodata",
    "layers_nodata",
    "categorical",
    "task",
    "presence_only",
    "graph",
]


@dataclass(frozen=True)
class LayerRequest:
    sources: Sequence[AnyPath]
    """Files, folders, patterns such as layers/*.tif, or URLs."""
    crs: str | None = None
    """For the files that have none."""
    nodata: Any = None
    categorical: Sequence[str] | None = None
    """The layers of classes. The others then hold measurements, so an empty list is an answer too."""


@dataclass(frozen=True)
class Request:
    graph: Path
    records: Path
    layers: LayerRequest
    column: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """For the reader of the records."""
    task: Task = "auto"
    presence_only: bool = False


class OpenQuestion(ToolboxError):
    """The data leave open a fact that changes the result. Each interface adds how to answer it there."""

    def __init__(self, subject: Subject, message: str) -> None:
        super().__init__(message)
        self.subject = subject
