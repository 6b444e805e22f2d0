"""Measures distances and areas, and puts places and shapes on grids. All geodesy is in this package."""
