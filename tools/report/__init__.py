"""Documents that go with a published map."""

from toolbox.registry import describe_family
from toolbox.tools.report.applicability import applicability

__all__ = ["applicability"]

describe_family("report", "Report", step=80)
