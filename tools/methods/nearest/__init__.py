"""The exact search for the nearest record."""

from toolbox.tools.methods.nearest.index import Index, Mapper

__all__ = ["Index", "Mapper"]
