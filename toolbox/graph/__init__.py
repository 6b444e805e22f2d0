"""Graph files: reading one, and checking it before it runs."""

from toolbox.graph.check import Plan, plan
from toolbox.graph.document import FORMAT, parse_value

__all__ = ["FORMAT", "Plan", "parse_value", "plan"]
