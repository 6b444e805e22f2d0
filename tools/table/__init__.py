"""Tools that prepare records."""

from toolbox.registry import describe_family
from toolbox.tools.table.aggregate import aggregate
from toolbox.tools.table.calc import calc
from toolbox.tools.table.filter import filter
from toolbox.tools.table.join import join

__all__ = ["aggregate", "calc", "filter", "join"]

describe_family("table", "Prepare records", step=30)
