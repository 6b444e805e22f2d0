"""Graph files: reading one, and checking it before it runs."""

from toolbox.graph.check import Plan, make_plan
from toolbox.graph.document import FORMAT, parse_value

__all__ = ["FORMAT", "Plan", "make_plan", "parse_value"]
