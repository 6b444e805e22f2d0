"""Tools that arrange layers, or summarise several layers."""

from toolbox.registry import describe_family
from toolbox.tools.stack.of import of
from toolbox.tools.stack.pca import pca
from toolbox.tools.stack.persistence import persistence
from toolbox.tools.stack.reduce import reduce
from toolbox.tools.stack.rename import rename
from toolbox.tools.stack.replace import replace
from toolbox.tools.stack.select import select

__all__ = ["of", "pca", "persistence", "reduce", "rename", "replace", "select"]

describe_family("stack", "Arrange layers", step=20, first=[of, select])
