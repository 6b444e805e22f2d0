"""Draws the content of a figure on a page of its own, or on axes that the user gives."""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib import rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from toolbox.plotting.cartography.content import Content
from toolbox.plotting.cartography.coordinates import Frame
from toolbox.plotting.cartography.design import MM_PER_INCH
from toolbox.plotting.cartography.furniture import Furniture
from toolbox.plotting.cartography.keys import ColourBar, Key, Listing, list_marks, make_key
from toolbox.plotting.cartography.layout import MARGIN, Needs, lay_out
from toolbox.plotting.cartography.painting import paint_panel
from toolbox.plotting.text import POINTS_PER_INCH, keep_text_plain, measure_height, wrap_text
from toolbox.plotting.ticks import space_ticks
from toolbox.spatial.ground import ground_of
from toolbox.spatial.orientation import find_aspect

_TITLE, _SMALL, _BOLD = 1.25, 0.875, 1.16
_MOST_IN_COLUMN = 20
_STYLED = ("axes.", "figure.", "xtick.", "ytick.", "legend.", "text.", "hatch.", "patch.", "lines.")


def _make_style(size: float) -> dict[str, Any]:
    """Make settings under which the layout holds, whatever style the user has chosen. Their font stays."""
    style = {key: rcParamsDefault[key] for key in rcParamsDefault if key.startswith(_STYLED)}
    style |= {"font.size": size, "axes.titlesize": size, "axes.titlepad": 0.45 * size, "axes.linewidth": 0.5}
    style |= {"hatch.linewidth": 0.5, "text.parse_math": False}
    ticks = {
        "labelsize": _SMALL * size,
        "major.size": 0.3 * size,
        "major.width": 0.5,
        "major.pad": 0.2 * size,
    }
    return style | {f"{axis}tick.{name}": value for axis in "xy" for name, value in ticks.items()}


def _sort_keys(content: Content) -> tuple[list[Key | None], list[Key]]:
    """Give the key below each panel, and the keys for all of them."""
    size, scales = content.design.font_size, [panel.scale for panel in content.panels]
    is_own = [len(scales) > 1 and scales.count(scale) == 1 for scale in scales]
    own = [make_key(scale, size) if it_is else None for scale, it_is in zip(scales, is_own, strict=True)]
    common = dict.fromkeys(scale for scale, it_is in zip(scales, is_own, strict=True) if not it_is)
    shared = [make_key(scale, size) for scale in common]
    if content.point_scale and content.point_scale not in scales:
        shared.append(make_key(content.point_scale, size, is_of_points=True))
    marks = list_marks(content)
    return own, [*shared, Listing("", marks, size)] if marks else shared


def _describe_crs(content: Content) -> list[str]:
    if not content.grid.wkt or content.design.coordinates == "none":
        return []
    crs = ground_of(content.grid.wkt).crs
    method = crs.coordinate_operation.method_name if crs.is_projected else ""
    method = "Rotated pole" if crs.is_geographic and crs.is_derived else method
    name = method if crs.name.lower() in ("unknown", "unnamed", "undefined") else crs.name.replace("_", " ")
    is_in_units = content.design.coordinates == "map" or crs.geodetic_crs is None
    parts = [name, f"coordinates in {crs.axis_info[0].unit_name}" if is_in_units else ""]
    return [", ".join(filter(None, parts)) + "."] if any(parts) else []


def draw_figure(content: Content, new_figure: Callable[..., Figure] = Figure) -> Figure:
    with keep_text_plain(_make_style(content.design.font_size)):
        return _Page(content, new_figure).draw()


class _Page:
    def __init__(self, content: Content, new_figure: Callable[..., Figure]) -> None:
        self.content, design, grid = content, content.design, content.grid
        self.size, self.width = design.font_size, design.width / MM_PER_INCH
        room, (west, south, east, north) = self.width - 2 * MARGIN, grid.bounds
        self.title = wrap_text(design.title or "", room / _BOLD, _TITLE * self.size)
        self.foot = wrap_text(" ".join([*content.notes, *_describe_crs(content)]), room, _SMALL * self.size)
        self.furniture = Furniture(grid, design)
        self.needs = Needs(
            (north - south) / (east - west) * find_aspect(grid),
            [panel.title for panel in content.panels],
            *_sort_keys(content),
            ticks=1.6 * self.size / POINTS_PER_INCH if design.coordinates != "none" and grid.is_placed else 0,
            head=1.1 * measure_height(self.title, _TITLE * self.size),
            furniture=self.furniture.height,
            foot=measure_height(self.foot, _SMALL * self.size),
        )
        self.layout = lay_out(self.needs, design)
        self.figure = new_figure(figsize=(self.width, self.layout.height), layout="none")

    def _make_box(self, left: float, top: float, width: float, height: float) -> Bbox:
        return Bbox.from_bounds(left, self.layout.height - top - height, width, height)

    def draw(self) -> Figure:
        layout, needs, figure = self.layout, self.needs, self.figure
        each = self._draw_panels()
        rows = -(-len(each) // layout.across)
        right = layout.left + layout.across * (layout.cell_width + layout.gap) - layout.gap
        top = layout.top + rows * layout.row_height + (0 if any(needs.own_keys) else needs.ticks)
        top = max(top, layout.top + layout.keys_height) if layout.is_beside else top
        width = min(max(right - layout.left, self.furniture.least_width), self.width - 2 * MARGIN)
        left = min(layout.left, self.width - MARGIN - width)
        self.furniture.draw(each[0], self._make_box(left, top, width, needs.furniture))
        left, top = MARGIN, top + needs.furniture
        if layout.is_beside:
            left, top = right + 1.5 * layout.gap, layout.top + layout.title_height
        for key in needs.shared_keys:
            height = key.measure(layout.keys_width, layout.is_beside)
            key.draw(each[0], self._make_box(left, top, layout.keys_width, height), layout.is_beside)
            top += height
        if self.title:
            y = 1 - (layout.top - needs.head) / layout.height
            figure.suptitle(self.title, y=y, fontsize=_TITLE * self.size, fontweight="bold")
        if self.foot:
            style = {"fontsize": _SMALL * self.size, "color": "0.35", "ha": "center", "va": "bottom"}
            figure.text(0.5, MARGIN / layout.height, self.foot, style)
        return figure

    def _draw_panels(self) -> list[Axes]:
        layout, needs, content, figure = self.layout, self.needs, self.content, self.figure
        width, height, each = layout.map_width, layout.map_width * needs.shape, []
        frame = Frame(content.grid, content.design.coordinates, (width, height))
        for i, (panel, key) in enumerate(zip(content.panels, needs.own_keys, strict=True)):
            row, column = divmod(i, layout.across)
            left = layout.left + column * (layout.cell_width + layout.gap)
            top = layout.top + row * layout.row_height + layout.title_height
            box = self._make_box(left + (layout.cell_width - width) / 2, top, width, height)
            axes = figure.add_axes(box.transformed(figure.dpi_scale_trans - figure.transFigure).bounds)
            axes.set_title(wrap_text(panel.title, layout.cell_width, self.size), y=1)
            paint_panel(axes, content, panel)
            frame.draw(axes, any(needs.own_keys) or i + layout.across >= len(content.panels), column == 0)
            if key:
                top += height + needs.ticks + layout.gap / 3
                key.draw(axes, self._make_box(left, top, layout.cell_width, layout.row_height), False)
            each.append(axes)
        return each


def draw_on_axes(content: Content, each: Sequence[Axes]) -> None:
    """Draw a panel on each of the axes, with its key at the right. The axes keep the user's style."""
    size = rcParams["font.size"]
    with keep_text_plain():
        for axes, panel in zip(each, content.panels, strict=True):
            key = make_key(panel.scale, size)
            if isinstance(key, ColourBar):
                bar = axes.inset_axes((1.03, 0, 0.04, 1))
                key.attach(axes, is_level=False, cax=bar, label=key.scale.label)
            else:
                beside = {"loc": "upper left", "bbox_to_anchor": (1.03, 1), "alignment": "left"}
                _add_legend(axes, key, 2, columns=-(-len(key.entries) // _MOST_IN_COLUMN), **beside)
            paint_panel(axes, content, panel)
            axes.set_title(axes.get_title() or panel.title)
            space_ticks(axes.xaxis)
            space_ticks(axes.yaxis, is_along=False)
        if marks := list_marks(content):
            below = each[-1].get_xaxis_text1_transform(4 * size)[0]  # This leaves room for a label of x.
            width = each[-1].bbox.width / each[-1].figure.dpi
            place = {"bbox_to_anchor": (each[-1].dataLim.intervalx.mean(), 0), "bbox_transform": below}
            _add_legend(each[-1], Listing("", marks, size), width, loc="upper center", **place)


def _add_legend(axes: Axes, key: Listing, width: float, **place: Any) -> None:
    """As a plain artist, the legend stays when geopandas adds its own."""
    axes.add_artist(key.make_legend(axes, width, **place)).set_clip_on(False)
