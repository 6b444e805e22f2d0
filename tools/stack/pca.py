from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.registry import Args, Outline, Outputs, tool
from toolbox.registry.tool import Foresight
from toolbox.values import Block, Cells, Stack, Table, stream
from toolbox.values.blocks.planning import expect_more_passes, plan_windows
from toolbox.values.per_cell import make_values_map
from toolbox.values.raster.masks import as_floats, from_floats, is_chosen, is_complete
from toolbox.values.table.chart_columns import require_labels
from toolbox.values.table.date_patterns import look_like_dates
from toolbox.values.table.description import Column, TableDescription, describe_table


class Pca(Args):
    stack: Stack
    """The layers of measurements from which the components are found."""
    loadings: Table | None = None
    """The loadings of an earlier stack.pca, which put this stack on the same axes. A scenario needs them."""
    components: Annotated[int, Field(ge=1)] | None = None
    """The number of components to keep. The default is all."""
    scale: bool = True
    """Whether each layer is divided by its standard deviation, as layers in different units need."""

    @model_validator(mode="after")
    def _is_frozen(self) -> Self:
        if self.loadings is not None and self.given("scale"):
            raise ToolboxError('the input "loadings" holds the scaling. Remove the setting scale.')
        return self


class Components(Outputs):
    components: Stack
    """The layers pc1, pc2 and so on."""
    loadings: Table
    """A row for each layer: its mean, its scale, and its weight in each component."""
    variance: Table | None = None
    """Each component's variance and its share of the total. It is left out if loadings are given."""


def _foresee(args: Pca) -> Foresight:
    known = args.components and tuple(f"pc{i + 1}" for i in range(args.components))
    return {
        "components": Outline(known or None, args.stack.grid),
        "loadings": Outline(),
        "variance": Outline(),
    }


@tool("stack.pca", Pca, foresee=_foresee, keywords=["principal components", "dimension reduction"])
def pca(args: Pca) -> Components:
    """Compute the principal components of a stack, from the cells where all layers have a value."""
    loadings, variance = _fit_components(args) if args.loadings is None else (args.loadings, None)
    with locate_errors('input "loadings"'):
        for column in ("layer", "mean", "scale", "pc1"):
            names.find(column, loadings.columns, "column")
    axes = loadings.filter(regex=r"^pc\d+$")
    if (args.components or 0) > len(axes.columns):
        raise ToolboxError(f"there are only {len(axes.columns)} components. Lower the setting components.")
    layers = [args.stack[name] for name in require_labels(loadings, "layer")]
    centre = loadings["mean"].to_numpy(float)

    def project(weights: Any, *cells: Cells) -> Cells:
        total = np.zeros(cells[0].shape)
        for each, mean, weight in zip(cells, centre, weights, strict=True):
            term = as_floats(each)
            term -= mean
            term *= weight
            total += term
        return from_floats(total)

    weights = axes.div(loadings["scale"], axis=0).iloc[:, : args.components]
    maps = [
        make_values_map(name, partial(project, column.to_numpy(float)), *layers)
        for name, column in weights.items()
    ]
    return Components(components=Stack(maps), loadings=loadings, variance=variance)


def _fit_components(args: Pca) -> tuple[Table, Table]:
    import pandas as pd

    layers = args.stack.layers
    if classes := [layer.name for layer in layers if layer.is_categorical]:
        raise ToolboxError(
            f"{names.quote_names(classes)} holds classes, which have no components. "
            "Drop it with stack.select."
        )

    def compute_moments(block: Block) -> tuple[int, Any, Any] | None:
        usable = is_complete(block, layers, is_chosen(block, None))
        if not usable.any():
            return None
        chosen = ... if usable.all() else usable
        values = np.array([block.read(layer).data[chosen].ravel() for layer in layers], np.float64)
        mean = values.mean(axis=1)
        values -= mean[:, None]
        return values.shape[1], mean, values @ values.T

    expect_more_passes(layers)
    parts = [
        found for _, found in stream(compute_moments, plan_windows(layers), "Finding components") if found
    ]
    if sum(count for count, _, _ in parts) < 2:
        raise ToolboxError("fewer than two cells have a value in every layer. Look for an empty layer.")
    counts, means, products = map(np.array, zip(*parts, strict=True))
    mean = counts @ means / counts.sum()
    covariance = (products.sum(axis=0) + (means - mean).T * counts @ (means - mean)) / (counts.sum() - 1)
    spread = np.sqrt(np.diag(covariance))
    scale = np.where(spread > 1e-12 * np.abs(mean), spread, 1.0) if args.scale else np.ones(len(mean))
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(covariance / np.outer(scale, scale)))
    largest = axes[np.abs(axes).argmax(axis=0), np.arange(len(mean))]
    axes = axes * np.sign(largest)  # This gives the same signs as scikit-learn.
    labels, shares = [f"pc{i + 1}" for i in range(len(mean))], variances / (variances.sum() or 1)
    feedback.note(
        f"The {len(labels[: args.components])} components hold {shares[: args.components].sum():.1%} of the "
        "variance."
    )
    loadings = pd.DataFrame(
        {"layer": args.stack.names, "mean": mean, "scale": scale, **dict(zip(labels, axes.T, strict=True))}
    )
    if look_like_dates(args.stack.names):  # Such names must come back from a file as they are spelt.
        describe_table(loadings, TableDescription({"layer": Column(is_text=True)}))
    return loadings, pd.DataFrame({"component": labels, "variance": variances, "share": shares})
