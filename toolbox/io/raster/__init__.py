"""The formats of rasters, and what they say about their layers."""
