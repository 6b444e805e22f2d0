"""The choices that make a first graph, and its text."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolbox.base import names
from toolbox.gallery.starter.layers import File, LayerInput
from toolbox.gallery.starter.links import as_file_name
from toolbox.gallery.starter.records import RecordInput
from toolbox.gallery.starter.request import Request
from toolbox.graph.parts import map_leaves
from toolbox.graph.writing import as_comment, as_yaml
from toolbox.values.table.description import description_of


@dataclass
class Recipe:
    request: Request
    records: RecordInput
    layers: list[LayerInput]
    has_classes: bool = False
    sample: int | None = None
    """How many cells of polygons to learn from, if there are too many to use all."""

    @property
    def layer_names(self) -> list[str]:
        return [name for each in self.layers for name in each.stack.names]

    @property
    def column(self) -> str:
        return self.records.column or "presence"

    @property
    def left_out(self) -> list[str]:
        """A layer with the target's name may be a map of these records, which would flatter the scores."""
        return [
            name for name in self.layer_names if names.simplify_name(name) == names.simplify_name(self.column)
        ]

    @property
    def fit_settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {"column": self.column}
        if self.records.column and description_of(self.records.table).list_columns_with_role("predictor"):
            # These records were sampled before, from layers that the map may lack.
            settings["columns"] = [name for name in self.layer_names if name not in self.left_out]
        if self.records.column and self.request.task != "auto":
            settings["task"] = self.request.task
        if self.sample:
            settings |= {"sample": self.sample} | ({"stratify": True} if self.has_classes else {})
        return settings

    def as_text(self, link: Callable[[File], str]) -> str:
        """`link` gives the path by which the graph finds a file."""
        from jinja2 import Environment, StrictUndefined

        environment = Environment(
            trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined
        )
        environment.filters |= {"yaml": as_yaml, "comment": as_comment}
        template = environment.from_string(Path(__file__).with_name("graph.jinja").read_text("utf-8"))
        inputs = {
            "layers" if number == 1 else f"layers_{number}": (map_leaves(link, each.source), each)
            for number, each in enumerate(self.layers, 1)
        }
        return template.render(
            recipe=self,
            records={"table": link(self.request.records), **self.records.options},
            inputs=inputs,
            stem=as_file_name(self.request.graph.stem),
        )
