import math
from typing import Self

from pydantic import model_validator

from toolbox.base import feedback, names
from toolbox.errors import ToolboxError
from toolbox.registry import Args, tool
from toolbox.tools.raster.archives.archive import Archive
from toolbox.tools.raster.zones import DEEPEST, Depth, require_crs_for_healpix
from toolbox.values import Grid, Stack
from toolbox.values.raster.class_evidence import doubt_whole_layers

_FEWEST_CELLS = 4  # With fewer cells of the map to each, some HEALPix cells would get no centre.


class Healpix(Args):
    stack: Stack
    """The layers to sum up. A layer of classes gives the area of each class."""
    depth: Depth | None = None
    """The finest depth. Its cells are about 6.4 km wide at 10 and 200 m at 15, and may not be smaller than
    the map's. The default is the finest whose cells hold at least four of the map's."""
    coarsest: Depth = 0
    """The coarsest depth. The archive has every depth from this to the finest."""

    @model_validator(mode="after")
    def _check_depths(self) -> Self:
        if self.depth is not None and self.coarsest > self.depth:
            raise ToolboxError(
                f"coarsest is {self.coarsest}, which is finer than depth {self.depth}. Lower it.",
                about="coarsest",
            )
        if (grid := self.one_grid("stack")).crs:
            _refuse_finer_than_cells(
                grid, "coarsest" if self.depth is None else "depth", self.depth or self.coarsest
            )
        return self


@tool("raster.healpix", Healpix, keywords=["archive", "zarr", "dggs", "equal area", "pyramid", "xdggs"])
def healpix(args: Healpix) -> Archive:
    """Sum up layers in the equal-area cells of HEALPix, for an archive that is saved as .zarr.

    Each cell of the map goes to the nested HEALPix cell on WGS84 that holds its centre. A layer gets its
    total (each value times its square metres), its mean, and the area that has data. Classes and support
    states get their areas. Each depth is a group of the archive, and holds the sums of the next finer one.
    HEALPix cells without any data are left out.
    """
    grid = args.stack.grid
    require_crs_for_healpix(grid)
    doubt_whole_layers(args.stack.layers, "Say which with the reader option categorical.")
    depth = args.depth
    if depth is None:
        depth = max(args.coarsest, _find_deepest(grid, _FEWEST_CELLS))
        feedback.note(f"The finest depth is {depth}, whose cells are about {_format_width_at(depth)} wide.")
    return Archive(args.stack, depth, args.coarsest)


def _find_deepest(grid: Grid, cells: int) -> int:
    """Find the finest depth whose cells have room for so many of the grid's. It is -1 if there is none."""
    from toolbox.spatial.healpix import compute_healpix_area, find_largest_cell_area

    area = cells * find_largest_cell_area(grid)
    return sum(compute_healpix_area(depth) >= area for depth in range(DEEPEST + 1)) - 1


def _refuse_finer_than_cells(grid: Grid, setting: str, depth: int) -> None:
    from toolbox.spatial.healpix import find_largest_cell_area

    if depth > (deepest := _find_deepest(grid, 1)):
        choice = f"Set {setting} to {deepest} or less, or resample" if deepest >= 0 else "Resample"
        widest = _format_width(find_largest_cell_area(grid))
        raise ToolboxError(
            f"depth {depth} is finer than the cells of the stack: its HEALPix cells are about "
            f"{_format_width_at(depth)} wide, and the stack's up to {widest}, so many would stay empty. "
            f"{choice} the stack to smaller cells with raster.align.",
            about=setting,
        )


def _format_width_at(depth: int) -> str:
    from toolbox.spatial.healpix import compute_healpix_area

    return _format_width(compute_healpix_area(depth))


def _format_width(area: float) -> str:
    metres = math.sqrt(area)
    return f"{names.format_number(metres)} m" if metres < 1000 else f"{names.format_number(metres / 1000)} km"
