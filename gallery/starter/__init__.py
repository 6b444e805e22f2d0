"""Writes a first graph for a user's own records and layers: `toolbox new`, and "Start from my data"."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from toolbox.base import feedback, names
from toolbox.base.confinement import require_allowed
from toolbox.errors import ToolboxError
from toolbox.gallery.starter.layers import read_layers
from toolbox.gallery.starter.links import as_file_name, make_link_from
from toolbox.gallery.starter.recipe import Recipe
from toolbox.gallery.starter.records import read_records
from toolbox.gallery.starter.request import LayerRequest, OpenQuestion, Request, Task
from toolbox.gallery.starter.trial import try_out

__all__ = ["LayerRequest", "OpenQuestion", "Request", "Task", "as_file_name", "read_layers", "write"]


@dataclass(frozen=True)
class Started:
    notes: list[feedback.Note]
    """What was chosen, and what the user should know."""
    files: list[Path]
    """Those that the graph reads."""


def write(request: Request) -> Started:
    """Writes nothing unless the graph has run as far as a fitted model, and never replaces a file."""
    graph = require_allowed(request.graph)
    taken = OpenQuestion("graph", f"{graph} exists already, and is not replaced.")
    if graph.exists():
        raise taken
    layers = read_layers(request.layers)
    with feedback.collect_notes() as notes:
        recipe = Recipe(request, read_records(request, layers[0].stack.grid), layers)
        _tell_of_layers(recipe)
        try_out(recipe)
    text = recipe.as_text(partial(make_link_from, graph))
    try:
        graph.parent.mkdir(parents=True, exist_ok=True)
        with graph.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise (
            taken if graph.exists() else ToolboxError(f"{graph} cannot be written: {error.strerror}.")
        ) from None
    files = [file for each in layers for file in each.files if isinstance(file, Path)]
    return Started(notes, [request.records, *files])


def _tell_of_layers(recipe: Recipe) -> None:
    layers, reference = recipe.layers, recipe.layers[0].stack
    if recipe.left_out == recipe.layer_names:
        raise ToolboxError(
            f'The only layer has the name of the target, "{recipe.column}". Give others to learn from.'
        )
    if recipe.left_out:
        feedback.warn(
            f"The layer {names.quote_names(recipe.left_out)} is left out, as it has the name of the target."
        )
    if len(layers) > 1:
        feedback.note(f'The layers are aligned to the grid of "{reference.names[0]}": {reference.grid}.')
