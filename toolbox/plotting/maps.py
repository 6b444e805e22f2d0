"""Draws maps. A large one is thinned while it streams, so a picture needs little memory."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from toolbox.values.base import Cells
from toolbox.values.blocks.operations import Block
from toolbox.values.blocks.streaming import Tally
from toolbox.values.grid import Grid, Window
from toolbox.values.raster import thinning
from toolbox.values.raster.maps import Map, Raster, Stack
from toolbox.values.raster.palette import assign_colours
from toolbox.values.raster.thinning import merge_thinned, thin
from toolbox.values.raster.titles import find_main_layer, title_layers

T = TypeVar("T")

_MOST_PIXELS, _OVERVIEW_PIXELS = 1200, 400
_LETTERS_PER_INCH = 10
_MOST_LAYERS = 12
_MOST_IN_LEGEND = 20
_PANEL_INCHES = 5.0


def keep_text_plain() -> AbstractContextManager[Any]:
    """Inside, matplotlib does not take a name with $ in it for a formula."""
    return rc_context({"text.parse_math": False})


def draw_picture(raster: Raster, new_figure: Callable[..., Figure] = Figure) -> Tally[Figure]:
    """Draw a map or stack from a pass over all its cells."""
    panels = _list_panels(raster)
    return read_thinned([layer for _, layer in panels], partial(_draw_panels, panels, new_figure))


def draw_overview(raster: Raster) -> Figure:
    """Draw a small picture under the description of a map or stack, and compute only the cells shown."""
    panels, step = _list_panels(raster), -(-max(raster.grid.shape) // _OVERVIEW_PIXELS)
    images = thinning.read_thinned([layer for _, layer in panels], Window(0, 0, *raster.grid.shape), step)
    figure = _draw_panels(panels, Figure, [np.ma.asarray(image, np.float64) for image in images])
    width = int(figure.get_figwidth() * _LETTERS_PER_INCH)
    lines = [textwrap.fill(line.strip(), width) for line in repr(raster).splitlines()]
    if len(raster.layers) > _MOST_LAYERS:
        lines.append(f"The first {_MOST_LAYERS} layers are shown.")
    figure.text(0.01, 1, "\n".join(lines), verticalalignment="bottom", fontsize=12, parse_math=False)
    return figure


def _list_panels(raster: Raster) -> list[tuple[str, Map]]:
    """List the first layers with their titles, and then the support if there is any."""
    prefix = "class " if isinstance(raster, Stack) and raster.dimension == "class" else ""
    # Of two probabilities under one support layer, one only mirrors the other.
    mirrors = prefix and len(raster.layers) == 2 and raster.support and isinstance(raster.support.states, Map)
    panels = [
        (prefix + title + (", predicted" if layer.support and not prefix else ""), layer)
        for title, layer in zip(title_layers(raster), raster.layers, strict=True)
    ]
    panels = [panels[find_main_layer(raster)]] if mirrors else panels[:_MOST_LAYERS]
    if raster.support:
        states = raster.support.states
        prefix = f"support of {prefix}" if isinstance(states, Stack) else ""
        panels += [(prefix + layer.name, layer) for layer in states.layers[:_MOST_LAYERS]]
    return panels


def _draw_panels(
    panels: Sequence[tuple[str, Map]], new_figure: Callable[..., Figure], images: Iterable[Cells]
) -> Figure:
    with keep_text_plain():
        figure, each = make_map_figure(panels[0][1].grid, len(panels), new_figure)
        for axes, (title, layer), image in zip(each, panels, images, strict=True):
            draw_map(axes, title, layer, image)
    return figure


def choose_thinning_step(grid: Grid) -> int:
    return -(-max(grid.shape) // _MOST_PIXELS)


def read_thinned(layers: Sequence[Map], finish: Callable[[Cells], T]) -> Tally[T]:
    """`finish` of every n-th row and column of the layers, as one (layer, row, column) array."""
    grid = layers[0].grid
    step = choose_thinning_step(grid)

    def part(block: Block) -> tuple[Any, list[Cells]]:
        return tuple(block.window), [thin(block.read(layer), block.window, step) for layer in layers]

    def join(parts: list[tuple[Any, list[Cells]]]) -> T:
        whole = Window(0, 0, *grid.shape)
        images = [
            merge_thinned([(Window(*w), found[i]) for w, found in parts], whole, step)
            for i in range(len(layers))
        ]
        return finish(np.ma.stack([np.ma.asarray(image, np.float64) for image in images]))

    return Tally(layers, part, join)


def arrange_panels(panels: int) -> tuple[int, int]:
    """Rows and columns."""
    columns = 2 if panels == 4 else min(panels, 3)
    return -(-panels // columns), columns


def make_map_figure(
    grid: Grid, panels: int, new_figure: Callable[..., Figure] = Figure
) -> tuple[Figure, list[Axes]]:
    rows, columns = arrange_panels(panels)
    # The colour bar hangs a tenth of the map's height below it.
    tall = 1.1 * _PANEL_INCHES * float(np.clip(grid.height / grid.width, 0.4, 1.4)) + 0.7
    figure = new_figure(figsize=(_PANEL_INCHES * columns, tall * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(panels)]


def draw_map(axes: Axes, title: str, layer: Map, image: Cells) -> None:
    axes.set(title=title, xticks=[], yticks=[])
    axes.spines[:].set_color("0.8")
    style: dict[str, Any] = {"interpolation": "nearest", "aspect": layer.grid.aspect}
    if not layer.is_categorical:
        bar = axes.inset_axes((0.15, -0.07, 0.7, 0.03))
        shown = axes.imshow(image, cmap="viridis", **style)
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10])
        axes.figure.colorbar(shown, cax=bar, orientation="horizontal", label=layer.units or "", ticks=ticks)
        return
    found = np.unique(image.compressed()).tolist()
    palette = assign_colours(layer, found) or {0: "#FFFFFF"}
    codes = list(palette)
    positions = np.ma.MaskedArray(np.searchsorted(codes, image.data), np.ma.getmaskarray(image))
    axes.imshow(
        positions, cmap=ListedColormap(list(palette.values())), vmin=-0.5, vmax=len(codes) - 0.5, **style
    )
    keys = (codes if len(codes) <= _MOST_IN_LEGEND else list(map(int, found)))[:_MOST_IN_LEGEND]
    labels = list(map(layer.class_name, keys))
    axes.legend(
        [Patch(facecolor=palette[code]) for code in keys],
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=max(1, min(len(keys), 55 // (7 + max(map(len, labels), default=0)))),
        frameon=False,
    )


def write_figure(figure: Figure, path: Path) -> None:
    path.write_bytes(_encode(figure, path.suffix[1:]))  # on a full disk, matplotlib would hide the cause


def to_png(figure: Figure, fineness: float = 1) -> bytes:
    return _encode(figure, "png", fineness)


def _encode(figure: Figure, format: str, fineness: float = 1) -> bytes:
    with keep_text_plain():
        figure.savefig(buffer := BytesIO(), format=format, dpi=130 * fineness, bbox_inches="tight")
    return buffer.getvalue()
