"""Documents that go with a published map."""

from toolbox.tools.report.applicability import applicability

__all__ = ["applicability"]
