"""Runs graphs for the page, and tells it their states."""
