"""Any scikit-learn estimator or pipeline, run through its own `predict`."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.errors import ToolboxError
from toolbox.parallel.threads import safe_openmp
from toolbox.tools.ml.learners.estimator import Estimator
from toolbox.tools.ml.records.predictors import Predictor
from toolbox.values.table.columns import as_numbers

_UNSEEN = "(unseen)"


@dataclass(frozen=True, eq=False)
class ForeignEstimator(Estimator):
    """For classes its sums are the probabilities, then the winner."""

    estimator: Any
    predictors: tuple[Predictor, ...]
    dtypes: dict[str, Any]
    """The types of the training columns, by the names that the estimator knows."""
    takes_table: bool

    @property
    def has_probability(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def inputs(self, values: Floats) -> Any:
        """Convert the rows to the form in which the estimator was given them."""
        import pandas as pd

        if not self.takes_table and not any(predictor.is_text for predictor in self.predictors):
            return np.ascontiguousarray(values.T)
        columns = {}
        for (name, dtype), predictor, row in zip(self.dtypes.items(), self.predictors, values, strict=True):
            column: Any = row
            if dtype.name == "category":
                codes = pd.Series(convert_categories(predictor, dtype.categories)).dropna().drop_duplicates()
                found = np.append(codes.index, -1)[pd.Index(codes).get_indexer(row)]
                column = pd.Categorical.from_codes(found, dtype=dtype)
            elif predictor.is_text:
                column = np.array([*predictor.labels, _UNSEEN], object)[row.astype(np.int64)]
            elif dtype.kind in "iu" and predictor.levels and (row == np.round(row)).all():
                column = row.astype(np.int64)
            columns[name] = column
        return pd.DataFrame(columns) if self.takes_table else pd.DataFrame(columns).to_numpy()

    def refit(self, values: Floats, observed: Floats) -> Self:
        """Fit a clone on other records. It knows only the classes among them."""
        from sklearn.base import clone

        classes = getattr(self.estimator, "classes_", None)
        y = observed if classes is None else classes[observed.astype(np.int64)]
        return replace(self, estimator=clone(self.estimator).fit(self.inputs(values), y))

    def sums(self, values: Floats, relevance: Floats | None = None) -> Floats:
        with safe_openmp():
            return self._predict(values)

    def _predict(self, values: Floats) -> Floats:
        classes = getattr(self.estimator, "classes_", None)
        sums = np.zeros((1 if classes is None else len(classes) + 1, values.shape[1]))
        if not sums.size:
            return sums
        try:
            x = self.inputs(values)
            predicted = np.ravel(self.estimator.predict(x))
            if classes is None:
                sums[0] = predicted
            else:
                sums[-1] = np.searchsorted(classes, predicted)
                sums[:-1] = (
                    self.estimator.predict_proba(x).T
                    if self.has_probability
                    else sums[-1] == np.arange(len(classes))[:, None]
                )
        except (ValueError, TypeError, KeyError) as error:
            raise ToolboxError(
                f"{type(self.estimator).__name__} could not predict: {error}. If it met a new category, fit "
                "it with an encoder that ignores unknown ones."
            ) from None
        return sums

    def response(self, sums: Floats) -> Floats:
        return sums[:-1] if len(sums) > 1 else sums

    def pick_winner(self, sums: Floats) -> Ints:
        return sums[-1].astype(np.int64)


def convert_categories(predictor: Predictor, categories: Any) -> Floats:
    """Give our code of each pandas category. It is NaN for text that the records lack."""
    if predictor.is_text:
        codes = dict(zip(predictor.labels, predictor.levels, strict=True))
        return np.array([codes.get(str(category).strip(), np.nan) for category in categories])
    return np.asarray(as_numbers(categories.to_series()))
