"""Quantiles, the chance of passing a limit and intervals, and how well they hold."""
