"""Fitted models, with their validation, calibration, intervals and predictions."""
