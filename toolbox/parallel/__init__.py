"""Spreads work over threads, processes or a cluster."""

from toolbox.parallel.spreading import Locally, spread

__all__ = ["Locally", "spread"]
