"""A model of LightGBM."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from toolbox.base import names
from toolbox.errors import ToolboxError
from toolbox.tools.methods.boosters.ensemble import Ensemble
from toolbox.tools.methods.boosters.lightgbm_trees import read_header, read_lightgbm
from toolbox.tools.ml.learners.boosters.booster import Booster
from toolbox.values import Table
from toolbox.values.table.columns import as_numbers

# LightGBM has many names for the number of rounds, early stopping, the categories and the number of classes.
_SET_FOR_A_FOLD = re.compile(
    r"num_(iterations?|trees?|rounds?|boost_round|class(es)?)|n_iter|nrounds|n_estimators|max_iter"
    r"|early_stopping(_rounds?)?|n_iter_no_change|cat(egorical)?_(features?|column)|metrics?"
)


class LightGBM(Booster):
    @property
    def native(self) -> Any:
        return self.own if self.is_native else self.own.booster_

    @cached_property
    def _text(self) -> str:
        """After early stopping it ends with the best round, as the predictions do."""
        return self.native.model_to_string()

    @cached_property
    def _header(self) -> dict[str, str]:
        return read_header(self._text)

    @property
    def _objective(self) -> str:
        return self._header["objective"].split()[0]

    @property
    def count(self) -> int:
        return self.native.num_feature()

    @property
    def errors(self) -> tuple[type[Exception], ...]:
        return *super().errors, self.library.basic.LightGBMError

    def check(self) -> None:
        if self._objective == "custom" and (self.classes or int(self._header["num_class"]) > 1):
            raise ToolboxError(
                f"this {self.method} has a custom objective, so it gives raw scores and no classes. Fit it "
                "with one of LightGBM's own objectives."
            )

    def list_names(self, columns: Sequence[str]) -> list[str]:
        known = self.native.feature_name()
        if known == [f"Column_{j}" for j in range(self.count)] and not set(known) <= set(columns):
            return []
        spelt = {name.replace(" ", "_"): name for name in columns}  # LightGBM keeps no spaces.
        return [name if name in columns else spelt.get(name, name) for name in known]

    def list_categorical(self) -> list[int]:
        ranges = self._header["feature_infos"].split()
        return [j for j, text in enumerate(ranges) if text != "none" and not text.startswith("[")]

    def find_categories(self, predictors: Table) -> dict[int, list[Any]]:
        """LightGBM keeps the categories of each column that had them, but not which columns those were."""
        stored = self.native.pandas_categorical or []
        columns = [column for _, column in predictors.items()]
        typed = {j for j, c in enumerate(columns) if c.dtype.name == "category" or as_numbers(c) is None}
        for positions in (typed, typed | set(self.list_categorical())):
            if len(positions) == len(stored):
                return dict(zip(sorted(positions), stored, strict=True))
        if stored:
            raise ToolboxError(
                f"the booster was fitted on {names.format_count(len(stored), 'column')} of pandas "
                f"categories, but the table has {len(typed)}. Give its columns their types of that fit."
            )
        return {}

    def read_trees(self) -> Ensemble:
        return read_lightgbm(self._text)

    def refit(self, x: Any, y: Any) -> Self:
        rounds = self._text.count("\nTree=") // int(self._header["num_tree_per_iteration"])
        settings = {k: v for k, v in self.get_params().items() if not _SET_FOR_A_FOLD.fullmatch(k)}
        present, positions = np.unique(y, return_inverse=True)
        if self.classes and self._objective.startswith("multiclass"):
            is_pair = len(present) == 2 < len(self.classes)
            settings |= {"objective": "binary"} if is_pair else {"num_class": len(present)}
        categorical = self.list_categorical()
        if not self.is_native:
            fresh = type(self.own)(**settings, n_estimators=rounds)
            return replace(self, own=fresh.fit(x, y, categorical_feature=categorical))
        if self._objective == "custom":
            raise ValueError("it does not keep its custom objective")
        data = self.library.Dataset(x, positions if self.classes else y, categorical_feature=categorical)
        return replace(self, own=self.library.train(settings, data, rounds))

    def _count_native_classes(self) -> int:
        count = 2 if self._objective == "binary" else int(self._header["num_class"])
        return count if count > 1 else 0

    def _list_native_settings(self) -> dict[str, Any]:
        return dict(self.own.params)

    def _predict_natively(self, x: Any) -> Any:
        return self.own.predict(x)
