"""The value that holds a finished figure. It imports matplotlib only when it is drawn."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from toolbox.values import Value

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PREVIEW_PIXELS = 900


class MapFigure(Value):
    """A figure of a map, which is saved as PNG, PDF or SVG at its own size."""

    def __init__(self, draw: "Callable[[Callable[..., Figure]], Figure]", width: float, dpi: float) -> None:
        """`draw` gets the function that makes an empty figure. The `width` is in millimetres."""
        self._draw, self.width, self.dpi = draw, width, dpi

    def plot(self) -> "Figure":
        """Draw it as a matplotlib figure. Its axes are the panels, in the coordinates of the map."""
        from matplotlib import pyplot

        return self._draw(pyplot.figure)

    def encode(self, format: str, dpi: float | None = None) -> bytes:
        """Give the content of a file of the format png, pdf or svg."""
        from matplotlib.figure import Figure

        from toolbox.plotting.files import encode

        return encode(self._draw(Figure), format, dpi or self.dpi, is_cropped=False)

    def write(self, path: Path) -> None:
        path.write_bytes(self.encode(path.suffix[1:]))

    def make_preview(self, fineness: float = 1) -> bytes:
        """Make a PNG for a screen."""
        return self.encode("png", round(fineness * _PREVIEW_PIXELS * 25.4 / self.width))

    def _repr_png_(self) -> bytes:
        return self.make_preview()

    def __repr__(self) -> str:
        return f"Figure of a map, {self.width:g} mm wide at {self.dpi:g} dpi"
