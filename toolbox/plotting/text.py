"""Measures and wraps text, and keeps users' text from being taken for markup."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from threading import RLock
from typing import Any

from matplotlib import rc_context, rcParams
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

POINTS_PER_INCH = 72

# matplotlib's own font has no Chinese, Japanese, Korean, Thai or Indic letters.
_FALLBACKS = (
    "Noto Sans CJK JP", "Noto Sans Thai", "Noto Sans Devanagari", "Arial Unicode MS", "Microsoft YaHei",
    "Yu Gothic", "Malgun Gothic", "Nirmala UI", "WenQuanYi Zen Hei", "Droid Sans Fallback",
)  # fmt: skip
_PLAIN = {"text.parse_math": False, "text.usetex": False, "axes.formatter.use_mathtext": False}
_SETTINGS_LOCK = RLock()  # The settings are global, and the editor draws in several threads.


@cache
def _list_fallbacks() -> list[str]:
    installed = set(fontManager.get_font_names())
    return [name for name in _FALLBACKS if name in installed]


@contextmanager
def keep_text_plain(settings: dict[str, Any] = {}) -> Iterator[None]:  # noqa: B006 (it is only read)
    """Inside, matplotlib does not take a name with $ in it for a formula, and has these further settings."""
    with _SETTINGS_LOCK:
        families = list(dict.fromkeys([*rcParams["font.family"], *_list_fallbacks()]))
        everything: Any = _PLAIN | {"font.family": families} | settings
        with rc_context(everything):
            yield


def measure_text(text: str, size: float) -> float:
    """Measure the inches of the longest line, at a font size in points."""
    families = tuple(rcParams["font.family"])
    return size * max(_measure_line(line, families) for line in text.split("\n")) / POINTS_PER_INCH


@lru_cache(4096)
def _measure_line(line: str, families: tuple[str, ...]) -> float:
    font = FontProperties(family=list(families), size=1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # Saving names all missing letters.
        return float(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0])


def wrap_text(text: str, inches: float, size: float) -> str:
    """Break text into lines that fit a width. Control characters, which no SVG may hold, become spaces."""
    lines = ["".join(c if c >= " " else " " for c in line) for line in text.splitlines()]
    return "\n".join(_wrap_line(line, inches, size) for line in lines)


def _wrap_line(line: str, inches: float, size: float) -> str:
    wrapped, letters = line, len(line)
    while letters > 1 and (width := measure_text(wrapped, size)) > inches:
        letters = max(1, min(letters - 1, int(letters * inches / width) + 2))
        wrapped = textwrap.fill(line, letters)
    return wrapped


def measure_height(text: str, size: float) -> float:
    """Measure the inches that the lines of a text take, with some space around them."""
    return (1.25 * len(text.splitlines()) + 0.45) * size / POINTS_PER_INCH if text else 0
