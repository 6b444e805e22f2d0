"""Metres, areas, and places and shapes on grids. All geodesy is here."""
