"""Quantiles of forests, conformal intervals, and the mean of a transformed target."""
