"""Reads the trees of XGBoost and LightGBM from their own model formats, without importing either."""
