"""Grows the trees of random forests and of extra trees."""
