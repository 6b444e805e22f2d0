"""Runs a new graph as far as a model of one tree, so that what the tools would ask is asked now."""

import re
from typing import Any

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.gallery.starter.layers import declare_classes
from toolbox.gallery.starter.links import make_absolute_link
from toolbox.gallery.starter.recipe import Recipe
from toolbox.gallery.starter.request import OpenQuestion
from toolbox.graph.check import make_partial_plan
from toolbox.graph.document import Document
from toolbox.graph.parts import Source
from toolbox.run.session import Result, Session
from toolbox.values import Table

_MOST_CELLS, _MANY_POINTS = 20_000, 5000
_FEW_CLASSES = 12
_PLACE = re.compile(r'^.*?:\d+, (?:node|input) "\w+"(?: \([\w.]+\))?: ', re.MULTILINE)


def try_out(recipe: Recipe) -> None:
    """Completes the recipe with what only a run shows, and passes on the run's warnings."""
    results: dict[str, Result] = {}

    def compute(node: str, has_folds: bool = True) -> dict[str | None, Any]:
        text = recipe.as_text(make_absolute_link)  # The graph's folder may not exist yet.
        plan = make_partial_plan(Document(recipe.request.graph, text), {"fit.n_estimators": 1})
        plan.document.raise_problems()
        if not has_folds:
            del plan.nodes["fit"].wires["cv"]
        session = Session(plan, results)
        with session.activate():
            session.compute([Source(node)])
        return results[session.keys[node]].outputs

    try:
        samples = compute("samples")["table"]
        count = len(samples)
        _settle_codes(recipe, samples)
        if recipe.records.has_polygons and count > _MOST_CELLS:
            recipe.sample = _MOST_CELLS
            feedback.note(f"Of {count:,} cells, the model learns from a sample of {_MOST_CELLS:,}.")
        # Folds of many points take long, and only those of few can fail.
        model = compute("fit", recipe.records.has_polygons or count <= _MANY_POINTS)["model"]
        recipe.has_classes = bool(model.target.classes)
    except OpenQuestion:
        raise
    except ToolboxError as error:
        raise _reword(error, recipe) from None


def _settle_codes(recipe: Recipe, samples: Table) -> None:
    """A few whole numbers that the records all meet enter as classes, which suits codes and amounts alike.

    As numbers, the codes 1 and 2 would count as more alike than 1 and 9, and so would their cells' support.
    """
    doubtful = {
        name: codes
        for each in recipe.layers
        for name, codes in each.doubtful.items()
        if name not in recipe.left_out
    }
    if any(len(codes) > _FEW_CLASSES or set(codes) - set(samples[name]) for name, codes in doubtful.items()):
        raise OpenQuestion(
            "categorical",
            "These layers hold whole numbers that could be codes of classes or measurements, and where the "
            f"map is supported depends on which: {names.format_list(doubtful, most=30)}.",
        )
    if doubtful:
        declare_classes(recipe.layers, list(doubtful))
        feedback.note(
            f"These layers hold a few whole numbers, and enter as classes: {names.format_list(doubtful)}."
        )


def _reword(error: ToolboxError, recipe: Recipe) -> ToolboxError:
    """The tools name the lines and settings of a graph, which does not exist yet."""
    message = _PLACE.sub("", str(error))
    message = message[:1].upper() + message[1:] if message.split()[0].isalpha() else message
    doubtful = [name for each in recipe.layers[1:] for name in each.doubtful]
    if error.about == "categorical":
        return OpenQuestion(
            "categorical",
            "Layers must be resampled, and classes are resampled in another way than measurements. "
            f"These hold whole numbers that could be either: {names.format_list(doubtful, most=30)}.",
        )
    if error.about == "task":
        return OpenQuestion("task", message.partition(" Set task")[0])
    if error.about == "nodata":
        return OpenQuestion("nodata", message)
    if error.about == "k":
        return ToolboxError(
            "Too few records lie on the layers. Validation needs at least five points or polygons."
        )
    if error.about == "crs":
        spans = re.split(" Check their crs| They would fit", message)[0]
        if not recipe.layers[0].stack.grid.crs:
            return OpenQuestion("layers_crs", f"{spans} The layers have no CRS.")
        if "x" in recipe.records.options:
            return OpenQuestion("crs", spans)
    return ToolboxError(message)
