"""Reads the rasters that GDAL decodes."""
