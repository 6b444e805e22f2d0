"""Finds the header, the separator and the numbers of a table that is stored as text."""
