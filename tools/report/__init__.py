"""Figures and documents that go with a published map."""

from toolbox.registry import describe_family
from toolbox.tools.report.applicability import applicability
from toolbox.tools.report.map import map

__all__ = ["applicability", "map"]

describe_family("report", "Report", step=80)
