"""Turns matplotlib's figures into PNG, PDF and SVG."""

import re
import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from toolbox.base import feedback, names
from toolbox.plotting.text import keep_text_plain

SCREEN_DPI = 130

# Text stays text that can be searched and edited, and the same figure gives the same bytes.
_SETTINGS = {
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "toolbox",
    "svg.image_inline": True,
    "image.composite_image": False,
}
_UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def encode(figure: Figure, format: str, dpi: float = SCREEN_DPI, is_cropped: bool = True) -> bytes:
    """Encode a figure. Unless it is cropped to its content, it keeps exactly its size."""
    format, buffer = format.lower(), BytesIO()
    if format == "png" and not is_cropped:  # matplotlib would round the pixels down.
        figure.set_size_inches(((figure.get_size_inches() * dpi).round() + 1e-6) / dpi)
    settings = _SETTINGS | {"savefig.bbox": "tight" if is_cropped else "standard"}
    with keep_text_plain(settings), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        figure.savefig(buffer, format=format, dpi=dpi, metadata=_UNDATED.get(format))
    lacking = set()
    for each in caught:
        if found := re.match(r"Glyph (\d+)", str(each.message)):
            lacking.add(chr(int(found[1])))
        else:
            warnings.warn(each.message, stacklevel=2)
    if lacking and format != "svg":
        feedback.warn(
            f"No font here has {names.format_list(sorted(lacking))}, so the picture shows boxes for them. "
            "Save it as .svg, or name a font that has them as font.family in a matplotlibrc file."
        )
    return buffer.getvalue()


def write_figure(figure: Figure, path: Path) -> None:
    path.write_bytes(encode(figure, path.suffix[1:]))  # on a full disk, matplotlib would hide the cause


def to_png(figure: Figure, fineness: float = 1) -> bytes:
    return encode(figure, "png", SCREEN_DPI * fineness)
