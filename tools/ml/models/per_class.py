"""A model that has a member for each class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from toolbox.array_types import Floats
from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.tools.ml.applicability.rule import Rule
from toolbox.tools.ml.models.model import Model, SingleModel
from toolbox.tools.ml.records.design import Design
from toolbox.tools.ml.records.target import Target
from toolbox.values import Table
from toolbox.values.table.columns import Label, rename_clashing


@dataclass(frozen=True, eq=False, repr=False)
class ModelPerClass(Model):
    """Each member tells its class (1) from the rest (0). Their probabilities do not sum to 1.

    In a model of expansion, a member knows only cells that lacked its class in the map `before`.
    """

    target: Target
    models: Mapping[Label, SingleModel]
    before: str | None

    @property
    def members(self) -> Mapping[Any, SingleModel]:
        return self.models

    def with_members(self, members: Mapping[Any, SingleModel]) -> Model:
        return replace(self, models=members)

    def choose_member(self, model_class: str | None) -> tuple[Any, SingleModel]:
        if model_class is None and len(self.models) > 1:
            raise ToolboxError(
                "this is a model per class. Choose one with the setting model_class: "
                f"{names.format_list(self.models)}."
            )
        label = self.classes[self.target.position_of(model_class) if model_class else 0]
        return label, self.models[label]

    def make_title(self, label: Any) -> str:
        return f"class {self.target.name_class(label)}"

    def list_outputs(self, label: Any) -> dict[int, Label]:
        return {1: label}

    def convert_observed(
        self, label: Any, observed: Floats, classes: Sequence[Label]
    ) -> tuple[Floats, Sequence[Label]]:
        return (observed == self.classes.index(label)) * 1.0, self.models[label].classes

    def read_design(self, table: Table, column: str, classes: Sequence[Label]) -> Design:
        # A draw states the shares of the map's classes, and not those of one class against the rest.
        return Design()

    def join_tables(self, tables: Mapping[Any, Table]) -> Table:
        """Put the tables under each other, with the class as the first column."""
        import pandas as pd

        joined = pd.concat(tables.values(), ignore_index=True)
        joined = joined.rename(columns=rename_clashing(joined, ["class"]))
        joined.insert(0, "class", np.repeat(list(tables), [len(table) for table in tables.values()]))
        return joined

    def select_rows(self, table: Table, label: Any) -> Table:
        return table[table["class"] == label].drop(columns="class")

    def check_rule(self, rule: Rule | None) -> None:
        if rule:
            raise ToolboxError('a model per class judges each class by its own rule. Remove "rule".')

    def __repr__(self) -> str:
        what = "presence" if self.before is None else "expansion"
        sizes = (f"{name} ({len(model.records):,} records)" for name, model in self.models.items())
        return (
            f"Model per class of {what}: {names.format_list(sizes)}\n  predictors: "
            f"{names.format_list(self.names)}"
        )
