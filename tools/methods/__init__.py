"""Numerical methods on plain arrays. They know nothing of the engine.

Rows of predictors are held as (predictor, row) float64 throughout.
"""
