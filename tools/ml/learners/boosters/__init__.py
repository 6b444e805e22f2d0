"""Imports the models of XGBoost and LightGBM. Neither package is needed until a user brings its model."""
