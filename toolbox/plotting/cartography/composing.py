"""Decides what a figure of a map holds: its panels, and which of them share their colours."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError, locate_errors
from toolbox.plotting.cartography.class_scales import ClassScale, choose_class_scale
from toolbox.plotting.cartography.content import Content, MapPanel, Scale, name_panel
from toolbox.plotting.cartography.design import MM_PER_INCH, Design
from toolbox.plotting.cartography.overlays import Points, place_outlines, place_points
from toolbox.plotting.cartography.samples import Sample, holds_classes
from toolbox.plotting.cartography.value_scales import (
    ValueScale,
    choose_rgb_scale,
    choose_value_scale,
    pool_values,
)
from toolbox.values import Category, Map, Stack
from toolbox.values.base import drop_none
from toolbox.values.raster.description import Description, find_common_facts
from toolbox.values.raster.maps import Raster, states_of
from toolbox.values.raster.palette import assign_colours
from toolbox.values.raster.titles import find_main_layer, title_layers
from toolbox.values.table.geometry import crs_of, has_geometry

_MOST_PIXELS = 6e6
_FLAT = 0.1  # A layer that spans less of a shared scale looks like one colour.


class Composer:
    """Names the layers that a figure needs, and makes its content from their samples."""

    def __init__(self, raster: Raster, design: Design, most_layers: int) -> None:
        self.grid, self.design, self.notes = raster.grid, design, [*design.notes]
        self.titles = _title_layers(raster, design)
        if len(self.titles) > most_layers:
            self.notes.append(f"The first {most_layers} of {len(self.titles):,} layers are shown.")
        self.layers = list(self.titles)[:most_layers]
        self.states = [] if design.support == "none" else states_of(self.layers)
        self.shown_states = self.states if design.support in ("panel", "both") else []
        self.panel_count = (1 if design.rgb else len(self.layers)) + len(self.shown_states)
        self.is_one_quantity = isinstance(raster, Stack) and raster.dimension in ("class", "quantile")
        self.groups = self._group_layers()
        # Shapes with a CRS tell where a map without one lies, so that they at least agree with each other.
        located = [table for table in drop_none(design.points, design.outlines) if has_geometry(table)]
        grid = self.grid.with_crs(next(filter(None, map(crs_of, located)), None))
        with locate_errors('input "points"'):
            self.points = None if design.points is None else place_points(design.points, design.column, grid)
        with locate_errors('input "outlines"'):
            self.outlines = [] if design.outlines is None else place_outlines(design.outlines, grid)

    def choose_step(self) -> int:
        """Choose the side of the squares of cells that become one pixel."""
        design, (rows, columns) = self.design, self.grid.shape
        width, height = np.array([design.width, design.height or design.width]) / MM_PER_INCH * design.dpi
        area = min(width * height, _MOST_PIXELS) / self.panel_count
        return int(np.ceil(max(columns / width, rows / height, (rows * columns / area) ** 0.5)))

    def _group_layers(self) -> list[list[Map]]:
        """Group the layers that share their colours."""
        apart = [[layer] for layer in self.layers]
        if self.design.scales == "each" or self.design.rgb:
            return apart
        try:
            if len(set(map(holds_classes, self.layers))) > 1:
                raise ToolboxError("some hold classes and others measurements.")
            find_common_facts(self.layers)
        except ToolboxError as error:
            if self.design.scales == "one":
                raise ToolboxError(f"the layers cannot share a scale: {error}", about="scales") from None
            feedback.note("Each panel has its own scale, as the layers differ in their units or classes.")
            return apart
        return [self.layers]

    def _part_unlike_layers(self, samples: Mapping[Map, Sample]) -> None:
        """Where nothing says that layers measure one thing, they share no scale that would hide some."""
        layers, design = self.groups[0], self.design
        is_stated = design.scales == "one" or design.range or design.units or design.label
        variables = {layer.variable for layer in layers}
        is_known = all(layer.units for layer in layers) or (len(variables) == 1 and None not in variables)
        if len(layers) == 1 or is_stated or is_known or self.is_one_quantity or holds_classes(layers[0]):
            return
        ends = [np.quantile(v, [0.01, 0.99]) for layer in layers if (v := pool_values([samples[layer]])).size]
        if any(0 < high - low < _FLAT * np.ptp(ends) for low, high in ends):
            feedback.note(
                "Each panel has its own scale, as their values lie far apart. See the setting scales."
            )
            self.groups = [[layer] for layer in layers]

    def compose(self, samples: Mapping[Map, Sample]) -> Content:
        design, points = self.design, self.points
        if design.rgb:
            bands = [samples[layer] for layer in self.layers]
            mixed = choose_rgb_scale([self.titles[layer] for layer in self.layers], bands, design)
            panels = [MapPanel("", bands, mixed, self._find_hatching(self.layers, samples))]
        else:
            self._part_unlike_layers(samples)
            panels = [panel for group in self.groups for panel in self._make_panels(group, samples)]
        for states in self.shown_states:
            owner = next(self.titles[layer] for layer in self.layers if layer.states is states)
            scale = choose_class_scale(states, [samples[states]], "", None)
            title = "support" if len(self.states) == 1 else f"support of {owner}"
            panels.append(MapPanel(title, [samples[states]], scale))
        if design.is_lettered and len(panels) > 1:
            panels = [replace(p, title=f"({name_panel(i)}) {p.title}") for i, p in enumerate(panels)]
        point_scale = None
        if points and points.values is not None:
            points, point_scale = self._colour_points(points, panels[0].scale)
        step = panels[0].samples[0].step
        notes = [f"A pixel shows one of {step} \N{MULTIPLICATION SIGN} {step} cells."] if step > 1 else []
        return Content(self.grid, design, panels, points, point_scale, self.outlines, [*self.notes, *notes])

    def _find_hatching(self, layers: Sequence[Map], samples: Mapping[Map, Sample]) -> Sample | None:
        if self.design.support not in ("hatched", "both"):
            return None
        found = [samples[states] for states in states_of(layers)]
        if len(found) > 1:
            return Sample.of(np.ma.stack([each.cells for each in found]).max(axis=0), found[0].step)
        return found[0] if found else None

    def _make_panels(self, layers: Sequence[Map], samples: Mapping[Map, Sample]) -> list[MapPanel]:
        design, own = self.design, [samples[layer] for layer in layers]
        legend = Description(**find_common_facts(layers))
        is_titled = self.panel_count > 1 or not design.is_lettered
        variables = {layer.variable or design.subject for layer in layers}
        label = (variables.pop() if len(variables) == 1 else "") if is_titled else self.titles[layers[0]]
        label = label if design.label is None else design.label
        scale: Scale
        if holds_classes(layers[0]):
            scale = choose_class_scale(legend, own, label, self._select_colours(legend))
        else:
            shared = self.points.values if self.points and self._do_points_share() else None
            beside = [] if shared is None else Sample.of(shared).extremes
            units = legend.units if design.units is None else design.units
            scale = choose_value_scale(own, label, units, design, beside)
        return [
            MapPanel(
                self.titles[layer] if is_titled else "",
                [sample],
                scale,
                self._find_hatching([layer], samples),
            )
            for layer, sample in zip(layers, own, strict=True)
        ]

    def _select_colours(self, legend: Description) -> str | Sequence[str] | Mapping[str, str] | None:
        """Among several legends, each takes the classes that it has. A ramp is for the measurements."""
        colours = self.design.colours
        if not isinstance(colours, Mapping):
            return colours if all(map(holds_classes, self.layers)) else None
        own = {category.name for category in legend.categories.values()}
        others = {category.name for layer in self.layers for category in layer.categories.values()} - own
        return {name: colour for name, colour in colours.items() if name not in others}

    def _do_points_share(self) -> bool:
        """Tell whether the points measure what the map does."""
        assert self.points
        if len(self.groups) > 1 or self.points.legend.is_categorical or self.design.scales == "each":
            return False
        known = [name for layer in self.layers for name in (layer.name, layer.variable) if name]
        return self.design.scales == "one" or names.match(self.points.column or "", known) is not None

    def _colour_points(self, points: Points, mapped: Scale) -> tuple[Points, ValueScale | ClassScale]:
        assert points.values is not None and points.column
        if isinstance(mapped, ValueScale) and self._do_points_share():
            return points, mapped
        if isinstance(mapped, ClassScale) and self.design.scales != "each":
            points = _match_classes(points, mapped)
        assert points.values is not None and points.column
        sample, label = Sample.of(points.values), self.design.points_label or points.column
        if not points.legend.is_categorical:
            return points, choose_value_scale([sample], label, points.legend.units, Design(colours="YlOrRd"))
        return points, choose_class_scale(points.legend, [sample], label, None)


def _title_layers(raster: Raster, design: Design) -> dict[Map, str]:
    prefix = "class " if isinstance(raster, Stack) and raster.dimension == "class" else ""
    titles = {}
    for title, layer in zip(title_layers(raster), raster.layers, strict=True):
        if design.is_lettered:
            titles[layer] = _word_for_readers(title, layer.name, prefix)
        else:
            titles[layer] = prefix + title + (", predicted" if layer.support and not prefix else "")
    # Of two probabilities under one support layer, one only mirrors the other.
    if prefix and len(titles) == 2 and raster.support and isinstance(raster.support.states, Map):
        main = raster.layers[find_main_layer(raster)]
        return {main: titles[main]}
    return titles


def _word_for_readers(title: str, name: str, prefix: str) -> str:
    """A finished figure has no use for the code behind a class's name, or for names such as q_0.05."""
    if level := re.fullmatch(r"q_(0\.\d+)", name):
        return f"{100 * float(level[1]):g}% quantile"
    return prefix + title if title.lstrip("-").isdecimal() else title.removesuffix(f" ({name})")


def _match_classes(points: Points, mapped: ClassScale) -> Points:
    """Give points the colours of the map's classes, if they have its names or its codes."""
    assert points.values is not None
    known = {mapped.legend.class_name(code): colour for code, colour in mapped.palette.items()}
    if points.legend.categories:
        own = {code: category.name for code, category in points.legend.categories.items()}
    else:
        codes = np.unique(points.values.compressed())
        if not np.isin(codes, [*mapped.palette, *mapped.legend.categories]).all() or (codes % 1).any():
            return points
        own = {int(code): mapped.legend.class_name(code) for code in codes}
    matches = {code: names.match(name, known) for code, name in own.items()}
    # A class that the map lacks gets a colour that the map does not use.
    unused = assign_colours(Description(), range(len(known) + len(own))).values()
    spare = (colour for colour in unused if colour not in known.values())
    categories = {
        code: Category(own[code], known[match] if match else next(spare)) for code, match in matches.items()
    }
    return replace(points, legend=Description(categories=categories)) if any(matches.values()) else points
