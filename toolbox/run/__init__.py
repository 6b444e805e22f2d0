"""Runs graphs, and delivers their outputs. Only this package knows the keys of the cache."""
