"""Fits scikit-learn's penalised linear models to the terms of an additive model."""

from collections.abc import Sequence

import numpy as np

from toolbox.array_types import Floats
from toolbox.tools.methods.additive.curves import Curves
from toolbox.tools.methods.additive.links import Link
from toolbox.tools.methods.additive.terms import Term

_TOLERANCE = 1e-9
_LARGEST_HESSIAN = 1000  # With more coefficients than this, Newton's steps are found faster without it.


def fit_curves(
    terms: Sequence[Term], values: Floats, observed: Floats, weights: Floats | None, link: Link, alpha: float
) -> Curves:
    ends = np.cumsum([term.size for term in terms])
    columns = np.empty((len(observed), ends[-1]))
    for term, row, end in zip(terms, values, ends, strict=True):
        columns[:, end - term.size : end] = term.expand(row)
    # With a mean of 1, the units of the weights do not change the strength of the penalty.
    weights = np.ones(len(observed)) if weights is None else weights / weights.mean()
    if columns.size and np.ptp(observed):
        fit = {"sum": _fit_values, "exp": _fit_counts}.get(link, _fit_classes)
        baseline, coefficients = fit(columns, observed, weights, alpha)
    else:
        baseline = _fit_constant(observed, weights, link)
        coefficients = np.zeros((len(baseline), ends[-1]))
    own = np.split(coefficients, ends[:-1], axis=1)
    edges, widths, cubics = zip(
        *(term.make_pieces(c) for term, c in zip(terms, own, strict=True)), strict=True
    )
    starts = np.cumsum([0, *map(len, edges)], dtype=np.int64)
    return Curves(link, baseline, starts, np.hstack(edges), np.hstack(widths), np.concatenate(cubics, axis=1))


def _fit_values(columns: Floats, observed: Floats, weights: Floats, alpha: float) -> tuple[Floats, Floats]:
    from sklearn.linear_model import Ridge

    fitted = Ridge(alpha, copy_X=False).fit(columns, observed, weights)
    return np.array([fitted.intercept_]), fitted.coef_[None]


def _fit_counts(columns: Floats, observed: Floats, weights: Floats, alpha: float) -> tuple[Floats, Floats]:
    """The penalty grows with the dispersion, so the fit is the same in any units of the target."""
    from sklearn.linear_model import PoissonRegressor

    mean = np.average(observed, weights=weights)
    relative = observed / mean
    penalty = alpha * np.average((relative - 1) ** 2, weights=weights) / len(observed)
    glm = PoissonRegressor(alpha=penalty, solver="newton-cholesky", tol=_TOLERANCE)
    fitted = glm.fit(columns, relative, weights)
    return np.array([fitted.intercept_ + np.log(mean)]), fitted.coef_[None]


def _fit_classes(columns: Floats, observed: Floats, weights: Floats, alpha: float) -> tuple[Floats, Floats]:
    from sklearn.linear_model import LogisticRegression

    outputs = 1 if observed.max() == 1 else observed.max() + 1
    solver = "newton-cg" if outputs * columns.shape[1] > _LARGEST_HESSIAN else "newton-cholesky"
    fitted = LogisticRegression(C=1 / alpha, solver=solver, tol=_TOLERANCE).fit(columns, observed, weights)
    return fitted.intercept_.copy(), fitted.coef_


def _fit_constant(observed: Floats, weights: Floats, link: Link) -> Floats:
    if link in ("sum", "exp"):
        mean = np.average(observed, weights=weights, keepdims=True)
        return np.log(mean) if link == "exp" else mean
    logs = np.log(np.bincount(observed.astype(np.int64), weights))
    return np.diff(logs) if link == "logistic" else logs
