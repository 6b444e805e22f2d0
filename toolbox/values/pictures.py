"""Lets a value offer a picture of itself, although this package draws nothing."""

from functools import singledispatch
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@singledispatch
def draw_value(value: object, ax: object) -> "Figure":
    """Draw a value with the function that `toolbox.plotting.plot` has registered for its type."""
    raise NotImplementedError(f"no picture is registered for a {type(value).__name__}")


@singledispatch
def draw_thumbnail(value: object) -> bytes:
    """Draw the PNG that a notebook shows for a value. It is registered as `draw_value` is."""
    raise NotImplementedError(f"no thumbnail is registered for a {type(value).__name__}")
