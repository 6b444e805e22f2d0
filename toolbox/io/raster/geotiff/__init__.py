"""Writes GeoTIFF files."""
