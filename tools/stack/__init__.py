"""Tools that arrange layers."""

from toolbox.tools.stack.of import of

__all__ = ["of"]
