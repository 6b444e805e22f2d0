"""Runs a new graph as far as a model of one tree, so that what the tools would ask is asked now."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from toolbox import feedback, names
from toolbox.errors import ToolboxError
from toolbox.gallery.starter.links import full_link
from toolbox.gallery.starter.recipe import Recipe
from toolbox.gallery.starter.request import OpenQuestion
from toolbox.graph.check import survey
from toolbox.graph.document import Document
from toolbox.graph.parts import Source
from toolbox.session import Result, Session

_MOST_CELLS = 20_000
_PLACE = re.compile(r'^.*?:\d+, (?:node|input) "\w+"(?: \([\w.]+\))?: ', re.MULTILINE)


def try_out(recipe: Recipe) -> None:
    """Completes the recipe with what only a run shows, and passes on the run's warnings."""
    results: dict[str, Result] = {}

    def compute(node: str) -> dict[str | None, Any]:
        text = recipe.as_text(full_link)  # The graph's folder may not exist yet.
        plan = survey(Document(recipe.request.graph, text), {"fit.n_estimators": 1})
        plan.document.raise_problems()
        session = Session(plan, results)
        session.compute([Source(node)])
        return results[session.keys[node]].outputs

    with _asking_plainly(recipe):
        count = len(compute("samples")["table"])
        if recipe.records.has_polygons and count > _MOST_CELLS:
            recipe.sample = _MOST_CELLS
            feedback.note(f"Of {count:,} cells, the model learns from a sample of {_MOST_CELLS:,}.")
        recipe.has_classes = "confusion" in compute("fit")
    for old, new in recipe.renamed.items():
        feedback.warn(
            f'The layer "{old}" has the name of the target, and enters as "{new}". Leave it out if it was '
            "made from these records."
        )


@contextmanager
def _asking_plainly(recipe: Recipe) -> Iterator[None]:
    """The tools name the lines and settings of a graph, which does not exist yet."""
    try:
        yield
    except ToolboxError as error:
        message = _PLACE.sub("", str(error))
        message = message[:1].upper() + message[1:] if message.split()[0].isalpha() else message
        doubtful = [name for each in recipe.layers[1:] for name in each.doubtful]
        if "the setting categorical" in message:
            raise OpenQuestion(
                "categorical",
                "Layers must be resampled, and classes are resampled in another way than measurements. "
                f"These hold whole numbers that could be either: {names.listed(doubtful, most=30)}.",
            ) from None
        if "Set task to values or classes" in message:
            raise OpenQuestion("task", message.partition(" Set task")[0]) from None
        if "option nodata" in message:
            raise OpenQuestion("nodata", message) from None
        if "point lies on the stack" in message and not recipe.layers[0].stack.grid.crs:
            spans = message.partition(" Check their crs")[0]
            raise OpenQuestion("layers_crs", f"{spans} The layers have no CRS.") from None
        raise ToolboxError(message) from None
