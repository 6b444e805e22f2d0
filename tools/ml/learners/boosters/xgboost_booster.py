"""A model of XGBoost."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from toolbox.errors import ToolboxError
from toolbox.tools.methods.boosters.ensemble import Ensemble
from toolbox.tools.methods.boosters.xgboost_trees import read_xgboost
from toolbox.tools.ml.learners.boosters.booster import Booster
from toolbox.values import Table
from toolbox.values.table.columns import as_numbers

_FOLLOW_FROM_THE_FIT = {"num_feature", "num_target", "num_trees", "updater_seq", "validate_parameters"}


class XGBoost(Booster):
    @property
    def native(self) -> Any:
        return self.own if self.is_native else self.own.get_booster()

    @cached_property
    def _learner(self) -> dict[str, Any]:
        return json.loads(self.native.save_raw("json"))["learner"]

    @cached_property
    def _config(self) -> dict[str, Any]:
        return json.loads(self.native.save_config())["learner"]

    @property
    def _objective(self) -> str:
        return self._config["objective"]["name"]

    @property
    def _rounds(self) -> int:
        """After early stopping a wrapper predicts with the best round, but a native Booster with the last."""
        best = None if self.is_native else self.native.attr("best_iteration")
        return self.native.num_boosted_rounds() if best is None else int(best) + 1

    @property
    def count(self) -> int:
        return self.native.num_features()

    @property
    def may_lack_settings(self) -> bool:
        return not self._config["metrics"]  # Training adds a metric, and a model file holds none.

    def check(self) -> None:
        try:
            targets = int(self._config["learner_model_param"].get("num_target", 1))
        except self.library.core.XGBoostError:
            raise ToolboxError(f"this {self.method} is not fitted. Fit it first, or use ml.fit.") from None
        if targets > 1:
            raise ToolboxError("the estimator predicts several targets or quantiles. Fit one for each.")

    def list_names(self, columns: Sequence[str]) -> list[str]:
        return list(self.native.feature_names or ())

    def list_categorical(self) -> list[int]:
        return [j for j, kind in enumerate(self.native.feature_types or ()) if kind == "c"]

    def find_categories(self, predictors: Table) -> dict[int, list[Any]]:
        booster, found = self._learner["gradient_booster"], {}
        stored = booster.get("gbtree", booster)["model"].get("cats", {}).get("enc")
        for j in self.list_categorical():
            column = predictors.iloc[:, j]
            if stored and stored[j]["values"]:
                found[j] = _decode_categories(stored[j], column)
            elif column.dtype.name == "category":  # Before version 3.1, XGBoost keeps no categories.
                found[j] = column.cat.categories.tolist()
            elif as_numbers(column) is None:
                raise _make_category_error(column)
        return found

    def read_trees(self) -> Ensemble:
        missing = getattr(self.own, "missing", None)
        return read_xgboost(self._learner, self._rounds, np.nan if missing is None else missing)

    def refit(self, x: Any, y: Any) -> Self:
        changes: dict[str, Any] = {}
        if self.classes:
            present, y = np.unique(y, return_inverse=True)
            if len(present) < len(self.classes):
                is_pair = len(present) == 2
                changes = {"num_class": 0 if is_pair else len(present), "base_score": None}
                changes["objective"] = "binary:logistic" if is_pair else self._objective
        settings = self.get_params() | changes
        if self.is_native:
            data = self._make_matrix(x, y)
            return replace(self, own=self.library.train(settings, data, self._rounds))
        stopping = self.library.callback.EarlyStopping
        callbacks = [each for each in settings.get("callbacks") or () if not isinstance(each, stopping)]
        settings |= {"early_stopping_rounds": None, "callbacks": callbacks or None}
        if not self.method.startswith("XGBRF"):  # In a forest, n_estimators counts the trees of one round.
            settings["n_estimators"] = self._rounds
        return replace(self, own=type(self.own)(**settings).fit(x, y))

    def _count_native_classes(self) -> int:
        is_binary = self._objective in ("binary:logistic", "binary:hinge")
        return 2 if is_binary else int(self._config["learner_model_param"]["num_class"])

    def _list_native_settings(self) -> dict[str, Any]:
        settings = _gather_settings(self._config)
        if settings.pop("boost_from_average", "0") == "1":
            del settings["base_score"]  # It is the mean of all records, which a fold must not know.
        if settings["booster"] != "gblinear":
            del settings["updater"]  # It follows from tree_method.
        settings["scale_pos_weight"] = float(settings.get("scale_pos_weight", 1))
        return settings | {"verbosity": 0}

    def _predict_natively(self, x: Any) -> Any:
        from scipy.special import softmax

        if self._objective == "multi:softmax":  # It would give only the class.
            return softmax(self.own.predict(self._make_matrix(x), output_margin=True), axis=1)
        return self.own.predict(self._make_matrix(x))

    def _make_matrix(self, x: Any, y: Any = None) -> Any:
        types = self.native.feature_types
        return self.library.DMatrix(x, y, feature_types=types, enable_categorical=True)


def _gather_settings(config: dict[str, Any], is_group: bool = False) -> dict[str, Any]:
    """Gather the settings from all groups of a booster's configuration, however deep they lie."""
    settings: dict[str, Any] = {}
    for name, value in config.items():
        if isinstance(value, dict):
            settings |= _gather_settings(value, name.endswith(("_param", "_params")))
        elif is_group and name not in _FOLLOW_FROM_THE_FIT and value not in ("", "()"):
            settings[name] = value
    return settings


def _decode_categories(stored: dict[str, Any], column: Any) -> list[Any]:
    """Decode the categories of a predictor. XGBoost 3.2 cuts off text that is not ASCII."""
    if "offsets" not in stored:
        return stored["values"]
    text, ends = bytes(value % 256 for value in stored["values"]), stored["offsets"]
    if text.isascii():
        return [text[start:end].decode() for start, end in pairwise(ends)]
    own = [*map(str, column.astype("category").cat.categories)]
    if len(own) == len(ends) - 1 and "".join(own).encode().startswith(text):
        return own
    with suppress(UnicodeDecodeError):
        if set(own) <= set(decoded := [text[start:end].decode() for start, end in pairwise(ends)]):
            return decoded
    raise _make_category_error(column)


def _make_category_error(column: Any) -> ToolboxError:
    return ToolboxError(
        f'the booster does not tell how it numbered the categories of "{column.name}". Give that column the '
        "pandas categories that it was fitted with."
    )
