"""Where the cells of a raster lie."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.crs import CRS

from toolbox.errors import ToolboxError
from toolbox.values.crs import as_grid_crs, could_be_degrees, describe_crs, is_same_crs

_TOLERANCE = 1e-3  # This is a share of a cell. Text formats round the corners of a grid.


class Window(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The window in the form that rasterio takes."""
        return (self.top, self.top + self.height), (self.left, self.left + self.width)

    def positions_of(self, rows: Any, columns: Any) -> Any:
        """Find the positions of some of the grid's cells within this window, counted row by row."""
        return (rows - self.top) * self.width + columns - self.left

    def slices_of(self, other: "Window") -> tuple[slice, slice]:
        """Return the slices of this window's cells that another window covers."""
        top, left = other.top - self.top, other.left - self.left
        return slice(max(top, 0), max(top + other.height, 0)), slice(max(left, 0), max(left + other.width, 0))


@dataclass(frozen=True)
class Grid:
    """The size and place of a raster.

    Rows run southward, and columns eastward. A bare array has the identity transform.
    """

    height: int
    width: int
    transform: Affine = Affine.identity()  # noqa: RUF009 (it is immutable)
    crs: CRS | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def is_placed(self) -> bool:
        return not self.transform.is_identity

    @property
    def detail(self) -> tuple[bool, bool]:
        """How much is known of where the cells lie. Of two grids that agree, the greater detail says more."""
        return self.crs is not None, self.is_placed

    @property
    def is_rotated(self) -> bool:
        return bool(self.transform.b or self.transform.d)

    @property
    def aspect(self) -> float:
        """The height of a cell on the ground divided by its width, in the middle of the grid."""
        t = self.transform
        aspect = np.hypot(t.b, t.e) / np.hypot(t.a, t.d)
        if self.crs and self.crs.is_geographic:
            aspect /= max(0.2, np.cos(np.radians(self.coordinates(self.height / 2, self.width / 2)[1])))
        return float(aspect)

    def coordinates(self, rows: Any, columns: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """Convert rows and columns to x and y.

        The grid's corner is (0, 0), and the centre of the first cell is (0.5, 0.5).
        """
        t, rows, columns = self.transform, np.asarray(rows), np.asarray(columns)
        return t.c + t.a * columns + t.b * rows, t.f + t.d * columns + t.e * rows

    def centres(self, window: Window) -> NDArray[Any]:
        """Return the x and y of the centre of each cell in a window, row by row."""
        return np.array(self.coordinates(*(np.mgrid[window.slices].reshape(2, -1) + 0.5)))

    def sample_lattice(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the x and y of a regular lattice of places over the whole grid."""
        rows, columns = np.meshgrid(np.linspace(0, self.height, 9), np.linspace(0, self.width, 9))
        return self.coordinates(rows.ravel(), columns.ravel())

    @property
    def wkt(self) -> str | None:
        return self.crs.to_wkt() if self.crs else None

    def positions(self, x: Any, y: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """Convert x and y to rows and columns. This is the inverse of `coordinates`."""
        t = self.transform
        east, north = np.asarray(x) - t.c, np.asarray(y) - t.f
        if not self.is_rotated:
            return north / t.e, east / t.a
        return (t.a * north - t.d * east) / t.determinant, (t.e * east - t.b * north) / t.determinant

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """The west, south, east and north edges of the grid."""
        x, y = self.coordinates([0, 0, self.height, self.height], [0, self.width, 0, self.width])
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    @property
    def wraps(self) -> bool:
        """Whether the grid goes round the earth, so that its last column lies beside its first."""
        is_lonlat = self.crs and self.crs.is_geographic and not self.is_rotated
        return bool(is_lonlat and abs(self.width - 360 / abs(self.transform.a)) < 0.01)

    @property
    def could_be_degrees(self) -> bool:
        """Whether the centres of its cells could be longitudes and latitudes."""
        rows, columns = np.meshgrid([0.5, self.height - 0.5], [0.5, self.width - 0.5])
        return self.is_placed and could_be_degrees(*self.coordinates(rows, columns))

    def with_crs(self, crs: str | None) -> "Grid":
        """Return the grid with this CRS, if it has a location but no CRS of its own.

        That is how a grid takes the CRS of the shapes or points that are used with it.
        """
        return replace(self, crs=as_grid_crs(crs)) if crs and self.is_placed and not self.crs else self

    def part(self, window: Window) -> "Grid":
        t, (x, y) = self.transform, self.coordinates(window.top, window.left)
        return Grid(window.height, window.width, Affine(t.a, t.b, float(x), t.d, t.e, float(y)), self.crs)

    def find_window_over(self, bounds: Any, margin: int = 0) -> Window | None:
        """Find the window of cells that the bounds reach into, plus a margin.

        Return None if there are none.
        """
        west, south, east, north = bounds
        corners = np.round(self.positions([west, west, east, east], [south, north, south, north]), 6)
        first = np.clip(np.floor(corners.min(axis=1)) - margin, 0, self.shape).astype(int)
        size = np.clip(np.ceil(corners.max(axis=1)) + margin, 0, self.shape).astype(int) - first
        return (
            Window(*first.tolist(), *size.tolist())
            if (size > 0).all() and west <= east and south <= north
            else None
        )

    def move_east(self, by: float) -> "Grid":
        return replace(self, transform=Affine.translation(by, 0) @ self.transform)

    def widen(self, window: Window, margin: int) -> Window:
        """Add a margin to a window, as far as the grid reaches."""
        top, left = max(window.top - margin, 0), max(window.left - margin, 0)
        rows, columns = window.slices
        return Window(
            top,
            left,
            min(rows.stop + margin, self.height) - top,
            min(columns.stop + margin, self.width) - left,
        )

    @property
    def directions(self) -> tuple[int, int]:
        """The direction of the rows and of the columns: 1 for south and for east, or else -1."""
        if not self.is_placed or self.is_rotated:
            return 1, 1
        return -1 if self.transform.e > 0 else 1, -1 if self.transform.a < 0 else 1

    def upright(self) -> "Grid":
        """Return the same cells, with the rows from north to south and the columns from west to east."""
        down, across = self.directions
        if down == across == 1:
            return self
        x, y = self.coordinates(self.height * (down < 0), self.width * (across < 0))
        t = self.transform
        return Grid(*self.shape, Affine(t.a * across, 0, float(x), 0, t.e * down, float(y)), self.crs)

    def windows(self, height: int, width: int) -> list[Window]:
        return self.find_tiles_under(Window(0, 0, *self.shape), height, width)

    def find_tiles_under(self, window: Window, height: int, width: int) -> list[Window]:
        """List the tiles of `windows(height, width)` that a window reaches into."""
        rows, columns = (
            range(span.start - span.start % size, span.stop, size)
            for span, size in zip(window.slices, (height, width), strict=True)
        )
        return [
            Window(top, left, min(height, self.height - top), min(width, self.width - left))
            for top in rows
            for left in columns
        ]

    def is_whole_tiles(self, window: Window, height: int, width: int) -> bool:
        spans = zip(window.slices, (height, width), self.shape, strict=True)
        return all(s.start % size == 0 and (s.stop % size == 0 or s.stop == end) for s, size, end in spans)

    def list_differences(self, other: "Grid") -> list[str]:
        """List how two grids differ.

        A property that only one of them states does not count as a difference.
        """
        found = []
        if self.crs and other.crs and not is_same_crs(self.crs, other.crs):
            found.append(f"CRS ({describe_crs(self.crs)} against {describe_crs(other.crs)})")
        if self.shape != other.shape:
            found.append(
                f"size ({self.height} rows x {self.width} columns against {other.height} x {other.width})"
            )
        if self.is_placed and other.is_placed:
            a, b = self.transform, other.transform
            slack = _TOLERANCE * abs(a.determinant) ** 0.5
            steps = np.subtract([a.a, a.b, a.d, a.e], [b.a, b.b, b.d, b.e])
            if np.abs(steps).max() * max(self.shape) > slack:
                found.append(f"cell size ({self._describe_cell()} against {other._describe_cell()})")
            if max(abs(a.c - b.c), abs(a.f - b.f)) > slack:
                found.append(f"origin ({a.c:.12g}, {a.f:.12g} against {b.c:.12g}, {b.f:.12g})")
        return found

    def _describe_cell(self) -> str:
        rotated = ", rotated" if self.is_rotated else ""
        t = self.transform
        return f"{np.hypot(t.a, t.d):.8g} x {np.hypot(t.b, t.e):.8g}{rotated}"

    def __str__(self) -> str:
        size = f"{self.height:,} rows x {self.width:,} columns"
        if not self.is_placed:
            return size
        return f"{size}, cells of {self._describe_cell()}, {describe_crs(self.crs) if self.crs else 'no CRS'}"


def require_shared_grid(grids: Mapping[str, Grid]) -> Grid:
    """Return the grid that the maps share, or raise an error. The keys name the maps in that error."""
    best = max(grids, key=lambda name: grids[name].detail)
    for name, grid in grids.items():
        if differences := grid.list_differences(grids[best]):
            raise ToolboxError(
                f"{name} is not on the grid of {best}: they differ in {' and '.join(differences)}. "
                "Bring them onto one grid first, with raster.align."
            )
    return grids[best]
