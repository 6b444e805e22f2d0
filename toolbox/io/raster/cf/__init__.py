"""Reads netCDF files, Zarr stores and arrays through xarray, by the CF conventions."""
